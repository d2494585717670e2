"""Losses and penalties of the DC learning literature, each against its formula in NumPy."""

import numpy as np
import pytest
from terms import TERMS

import nsopt as ns

# Interval arithmetic cannot see that the first one's constraints keep its eigenvalues above 0.
REFUSED = {
    "condition_number": "lambda_min.* is not DC where its denominator",
    "log_det_rank": "no atom for numpy's det.*svdvals",
    "sparse_graphical_model": "no atom for numpy's slogdet",
}
NEEDS_ITS_BOUNDS = {"kullback_leibler_nmf"}
NO_MINIMUM = {"t_sne"}  # for its random similarities, the points part for ever


@pytest.mark.parametrize("name", [name for name in TERMS if name not in REFUSED])
def test_a_term_equals_its_formula_passes_the_check_and_descends(name):
    rng = np.random.default_rng(0)
    term = TERMS[name](rng)
    problem = ns.Problem(term.expression, constraints=term.constraints)
    ns.check(problem.function if name in NEEDS_ITS_BOUNDS else term.expression, n_samples=20)
    x0 = rng.normal(size=problem.size)
    start, end = ns.minimize(problem, x0, max_iter=0), ns.minimize(problem, x0)
    for result in (start, end):
        values = [result[variable] for variable in term.variables]
        assert result.fun == pytest.approx(term.formula(*values), rel=1e-9, abs=1e-12)
    assert end.success or (name in NO_MINIMUM and end.status == "undecided")
    assert end.violation <= 1e-6
    assert end.fun < start.fun or start.violation > 1e-6


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_what_would_work(name):
    with pytest.raises((ns.NotDCError, TypeError), match=REFUSED[name]):
        term = TERMS[name](np.random.default_rng(0))
        ns.Problem(term.expression, constraints=term.constraints)
