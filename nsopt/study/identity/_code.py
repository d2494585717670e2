"""Whose code a piece of code is, and what it reads from outside itself."""

from __future__ import annotations

import dis
import functools
import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Literal, NamedTuple

import nsopt

_PACKAGE = Path(nsopt.__file__).resolve().parent
_TOP = _PACKAGE.parent if (_PACKAGE.parent / "solvers/_minimize.py").exists() else _PACKAGE
_OWN = {_PACKAGE, _TOP / "problems", _TOP / "solvers"}
"""nsopt's folders. In a checkout, two of them lie beside the package."""
_HOMES = tuple(f"{each.resolve()}{os.sep}" for each in (*_OWN, Path(sysconfig.get_path("stdlib"))))


class Reading(NamedTuple):
    """One place at which code reads a name that is not its own."""

    kind: Literal["global", "cell", "import"]
    name: str
    attributes: tuple[str, ...]
    """Those that it then takes, one from the other; or the names that it imports."""
    level: int = 0
    """Of a relative import."""


def own_code() -> str:
    """nsopt's version, and a digest of its source, which also changes between versions."""
    return f"{nsopt.__version__}+{_source_digest(*_OWN)}"


@functools.cache
def is_users(file: str) -> bool:
    """Whether a file of code belongs neither to Python, nor to an installed library, nor to nsopt.

    Code that was typed or generated has a name such as ``<stdin>``, and is the user's.
    """
    if file.startswith("<"):
        return not file.startswith("<frozen")
    if re.search(r"[/\\](site|dist)-packages[/\\]", file):
        return False
    return not os.path.realpath(file).startswith(_HOMES)


def has_users_modules() -> bool:
    """Whether this process has imported any, besides its main script."""
    modules = [module for name, module in list(sys.modules.items()) if not name.endswith("main__")]
    files = (vars(each).get("__file__") for each in modules if type(each) is ModuleType)
    return any(isinstance(file, str) and is_users(file) for file in files)


def is_users_module(name: object) -> bool:
    """A module without a file is the user's, unless it is a part of Python or of a library."""
    for each in (str(name), str(name).partition(".")[0]):
        if isinstance(file := getattr(sys.modules.get(each), "__file__", None), str):
            return is_users(file)
    return each not in sys.stdlib_module_names


def edition(module: object) -> str:
    """What stands for the code of a module that is not looked into: its version and its file, or
    without a version, all the code of its package."""
    top = str(module).partition(".")[0]
    if top in sys.stdlib_module_names or top == "nsopt":
        return top
    package = getattr(sys.modules.get(top), "__dict__", {})
    version = package.get("__version__") or _source_digest(*package.get("__path__", ()))
    return f"{top} {version} {file_digest(getattr(sys.modules.get(str(module)), '__file__', None))}"


@functools.cache
def _source_digest(*folders: str | Path) -> str:
    files = {file.resolve() for folder in folders for file in Path(folder).rglob("[!.]*.py")}
    sources = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


@functools.cache
def file_digest(path: Any) -> str | None:
    """Of a file of code as it was when first asked, since a process keeps what it has loaded."""
    with suppress(OSError, TypeError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def readings(code: CodeType) -> Iterator[Reading]:
    """Those of this code, and of the functions and classes that it defines, in order."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, names = steps[at - 2].argval, steps[at - 1].argval
            yield Reading("import", step.argval, names or (), level)
        elif match := re.fullmatch(r"LOAD_\w*?(GLOBALS?|NAME|DEREF)", step.opname):
            rest = islice(steps, at + 1, None)
            taken = takewhile(lambda each: each.opname in ("LOAD_ATTR", "LOAD_METHOD"), rest)
            attributes = tuple(each.argval for each in taken)
            yield Reading("cell" if match[1] == "DEREF" else "global", step.argval, attributes)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from readings(constant)
        elif isinstance(constant, str) and {"globals", "eval"} & {*code.co_names}:
            yield from (Reading("global", word, ()) for word in re.findall(r"\w+", constant))
