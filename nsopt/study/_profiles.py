"""Performance profiles and data profiles.

Dolan and Moré, "Benchmarking optimization software with performance profiles", Math. Program. 91
(2002) 201–213. Moré and Wild, "Benchmarking derivative-free optimization algorithms", SIAM J.
Optim. 20 (2009) 172–191.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nsopt._typing import Floats
from nsopt.study._study import Study


@dataclass(frozen=True, eq=False)
class Profile:
    """For each method, the share of the problems whose measure is at most some value.

    Attributes
    ----------
    measures : dict of ndarray
        For each method, its measure on each problem: infinite where it did not solve it.
    """

    measures: Mapping[str, Floats]

    def __call__(self, at: Any) -> dict[str, Any]:
        """Each method's share at a value, or at each of an array of values."""
        return {
            method: np.searchsorted(np.sort(own[np.isfinite(own)]), at, side="right") / len(own)
            for method, own in self.measures.items()
        }

    @property
    def steps(self) -> Floats:
        """The values at which any method's share rises, in order."""
        values = np.concatenate(list(self.measures.values()))
        return np.unique(values[np.isfinite(values)])


def performance_profile(
    study: Study | Mapping[str, Any],
    cost: str = "evaluations",
    *,
    accuracy: float = 1e-4,
    relative_to: str = "best",
) -> Profile:
    """Dolan and Moré's profile: the share of problems solved within a factor of the least cost.

    With t(p, s) the cost of method s on problem p, the measure is t(p, s) / minᵣ t(p, r). Each
    start counts as a problem, and so does a problem that no method solved.

    Parameters
    ----------
    study : Study, or dict
        Or each method's costs on the same problems, with infinity or NaN where it failed.
    cost, accuracy, relative_to
        As in `Study.costs`.

    Examples
    --------
    >>> performance_profile({"a": [1, 6], "b": [3, 2]})(1)["a"].item()
    0.5
    """
    costs = study.costs(cost, accuracy, relative_to) if isinstance(study, Study) else _read(study)
    least = np.min(list(costs.values()), axis=0)
    ratios = {}
    for method, own in costs.items():
        behind = np.isfinite(own) & (own > least)
        if (least[behind] == 0).any():
            raise ValueError(f"a cost of 0 has no ratio to the positive cost of {method!r}")
        ratios[method] = np.where(np.isfinite(own), 1.0, np.inf)
        ratios[method][behind] = own[behind] / least[behind]
    return Profile(ratios)


def data_profile(
    study: Study | Mapping[str, Any],
    sizes: Any = None,
    *,
    accuracy: float = 1e-4,
    relative_to: str = "start",
) -> Profile:
    """Moré and Wild's profile: the share of problems solved within a budget of evaluations.

    With t(p, s) the evaluations of method s on a problem p of n variables, the measure is
    t(p, s) / (n + 1).

    Parameters
    ----------
    study : Study, or dict
        Or each method's evaluations on the same problems, with infinity or NaN where it failed.
    sizes : array-like, optional
        With such a dict, n for each problem.
    accuracy, relative_to
        As in `Study.costs`. The default here is Moré and Wild's own test.
    """
    if isinstance(study, Study):
        if sizes is not None:
            raise ValueError("a Study knows its problems' sizes; leave sizes out")
        costs = study.costs("evaluations", accuracy, relative_to)
        sizes = np.repeat([p["size"] for p in study.problems.values()], study.settings["n_starts"])
    else:
        costs, sizes = _read(study), np.asarray(sizes, dtype=float)
        if sizes.shape != next(iter(costs.values())).shape or not (sizes >= 1).all():
            raise ValueError("sizes must hold the number of variables of each problem")
    return Profile({method: own / (sizes + 1) for method, own in costs.items()})


def _read(costs: Mapping[str, Any]) -> dict[str, Floats]:
    if not isinstance(costs, Mapping):
        raise TypeError(f"expected a Study, or a dict of costs by method, not {costs!r:.60}")
    arrays = {method: np.array(own, dtype=float) for method, own in costs.items()}
    shapes = {own.shape for own in arrays.values()}
    if len(shapes) != 1 or len(shape := min(shapes)) != 1 or not shape[0]:
        raise ValueError(f"each method needs a cost for each problem, not shapes {sorted(shapes)}")
    for method, own in arrays.items():
        if (own < 0).any():
            raise ValueError(f"{method!r} has a negative cost")
        own[np.isnan(own)] = np.inf
    return arrays
