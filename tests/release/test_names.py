"""The names that the manual of release db39c93 shows are still there.

A line of ``names.txt`` holds a function or class with its ``parameters=`` and ``.members``, or a
command with its flags. A name leaves it only with an upgrade step in the changelog.
"""

import argparse
import inspect
import pkgutil
from pathlib import Path

from nsopt._models import MODELS
from nsopt.cli._main import _parser

LINES = [line.split() for line in Path(__file__).with_name("names.txt").read_text().splitlines()]


def offered_by(value):
    bases = getattr(value, "__mro__", ())
    members = {*dir(value), *(name for base in bases for name in inspect.get_annotations(base))}
    return {f".{name}" for name in members} | {
        f"{name}=" for name in inspect.signature(value).parameters
    }


def test_functions_and_classes_keep_their_parameters_and_members():
    for name, *parts in (words for words in LINES if words[0].startswith("nsopt.")):
        value = pkgutil.resolve_name(name)
        assert not parts or set(parts) <= offered_by(value), name


def test_commands_keep_their_flags():
    [choice] = (a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction))
    for _, command, *flags in (words for words in LINES if words[0] == "nsopt"):
        assert set(flags) <= set(choice.choices[command]._option_string_actions), command


def test_models_keep_their_names():
    [names] = (words[1:] for words in LINES if words[0] == "models")
    assert set(names) <= set(MODELS)
