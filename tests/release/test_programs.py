"""The programs in the manual of release db39c93 still run.

``documented`` holds the code blocks of its pages. One changes only with an upgrade step in the
changelog. What today's page still holds is run by ``test_docs``, and not again here.
"""

import ast
from pathlib import Path

import pytest

import programs

ROOT = Path(__file__).parents[2]


def steps_of(page):
    """The statements of a page's program, without comments or layout, and its commands."""
    python, commands = programs.code_of(page)
    return list(map(ast.dump, ast.parse(python).body)), commands


def is_still_documented(frozen):
    """Whether today's page has all of its steps in their order, perhaps with others between."""
    current = ROOT / ("" if frozen.name == "README.md" else "docs") / frozen.name
    if not current.exists():
        return False
    pairs = zip(steps_of(frozen), map(iter, steps_of(current)), strict=True)
    return all(step in remaining for old, remaining in pairs for step in old)


FROZEN = sorted(Path(__file__).with_name("documented").glob("*.md"))


@pytest.mark.parametrize(
    "page", [page for page in FROZEN if not is_still_documented(page)], ids=lambda page: page.name
)
def test_a_page_that_the_manual_has_changed_since(page, tmp_path):
    programs.run_page(page, tmp_path)
