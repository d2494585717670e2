"""docs/atoms.md is current and complete, and the atoms' values bear it out."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import nsopt as ns
from nsopt.dc import atoms, form_of

DOCS = Path(__file__).parent.parent / "docs"
table = SimpleNamespace(**runpy.run_path(str(DOCS / "make_atoms.py")))
SLACK = 1e-9


def test_the_page_is_current():
    page = (DOCS / "atoms.md").read_text(encoding="utf-8")
    assert page == table.page(), "run python docs/make_atoms.py"


def test_no_public_atom_is_missing():
    public = set(ns.__all__) & set(atoms.__all__)
    assert {"sum", "mcp"} <= public <= {text.partition("(")[0] for text in table.CALLS}


@pytest.mark.parametrize("text", table.CALLS)
def test_values_bear_out_the_curvature_and_the_monotonicity(text):
    term, is_known = table.build(text)
    form, rng = form_of(term), np.random.default_rng(0)
    curvature, monotonicity = table.curvature(form).split(",")[0], table.monotonicity(form)
    low = -4 if table.domain(form, is_known) == "all" else 0.01

    def at(point):
        parts = zip(table.SHAPES.items(), point, strict=True)
        return table.call(
            text, **{n: p[: np.prod(shape, dtype=int)].reshape(shape) for (n, shape), p in parts}
        )

    bends = []
    for a, b in rng.uniform(low, 4, size=(40, 2, len(table.SHAPES), 9)):
        if "≻" in table.domain(form, is_known):
            a, b = (point + 10 * np.eye(3).ravel() for point in (a, b))
        bends.append(at(a) + at(b) - 2 * at((a + b) / 2))
        if monotonicity != table.MIXED:
            higher = a + abs(b) * (np.sign(a) if "magnitude" in monotonicity else 1)
            sign = 1 if monotonicity.startswith("increasing") else -1
            assert np.all(sign * (at(higher) - at(a)) >= -SLACK)
    assert (np.min(bends) >= -SLACK) == (curvature in ("affine", "convex"))
    assert (np.max(bends) <= SLACK) == (curvature in ("affine", "concave"))
