"""A sampling test of a DC function's oracles."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from nsopt._checks import check_count, check_positive
from nsopt._typing import Floats
from nsopt.dc._asking import show_point
from nsopt.dc._domain import restricted
from nsopt.dc._expression import Expression
from nsopt.dc._function import DCFunction, Graph, function_of, graph_of, has_split, scalar_form
from nsopt.dc._layout import Layout
from nsopt.dc._majorant import Majoriser
from nsopt.dc._signs import with_signs

_ROUNDING = 1e-9  # of the values compared; an oracle may lose some digits
_CANCELLATION = 1e-12  # of the terms of a tangent: some thousand roundings
_STEP_EXPONENTS = (-4, 0.5)  # of the radius: short steps test a slope, and long ones convexity
_CYCLE = 5  # of so many pairs, one starts at the centre and one at whole coordinates
_MAJORANTS = 2  # that stand for a missing split, as many as it would have components
_HALVINGS = 50  # of a way that leaves the domain, after which it is lost in rounding
_CENTRES = (1.0, 0.1, 1e-3)  # for all variables, where 0 is outside the domain
_RANDOM_CENTRES = 100  # after those


def check(
    function: DCFunction | Expression,
    x0: Any = None,
    *,
    radius: float | None = None,
    n_samples: int = 200,
    random_state: Any = 0,
) -> None:
    """Sample for a wrong subgradient, or for a component that is not convex.

    Each component must lie above its tangents: f(y) ≥ f(x) + g(x)·(y − x). The pairs x, y are
    far apart and close together, and include x0 and points with whole coordinates, where kinks
    tend to be. Passing is evidence, not proof. An expression is sampled within its domain. If it
    has no finite split, some of its majorants stand for the components.

    Parameters
    ----------
    function : DCFunction or Expression
    x0 : array, optional
        The centre of the samples; 0 by default, if the function knows its size.
    radius : float, optional
        Their spread; by default the largest entry of x0, or 1 if that is more.
    n_samples : int
        The number of pairs for each component.
    random_state : int or numpy.random.Generator

    Raises
    ------
    ValueError
        Naming the component, the fault and the points that show it.
    """
    if isinstance(function, Expression):
        [form] = with_signs([scalar_form("the objective", function)])
        function = function_of(Graph(form, Layout.of([form])))
    if x0 is None and function.size is None:
        raise ValueError("pass x0, or a size to DCFunction: oracles do not tell the length of x")
    center = function._point(np.zeros(function.size or 0) if x0 is None else x0)
    radius = max(1.0, np.abs(center).max()) if radius is None else check_positive("radius", radius)
    rng = np.random.default_rng(random_state)
    domain = _Domain(function)
    center = domain.find(center, rng) if x0 is None else domain.require(center)
    pairs = [_pair(center, radius, k, rng) for k in range(check_count("n_samples", n_samples))]
    pairs = [domain.fit(center, *pair) for pair in pairs]
    for name, oracle in _convex_parts(function, pairs):
        # Values first: tangents fail on a nonconvex function even where its gradient is right.
        with np.errstate(invalid="ignore", over="ignore"):  # an overflow shows nothing
            for x, y in pairs:
                _check_chord(name, oracle, x, y)
            for x, y in pairs:
                _check_tangent(name, oracle, x, y)
                _check_tangent(name, oracle, x, 2 * x - y)


class _Domain:
    """Where an expression has a value and a slope. Oracles have them everywhere."""

    def __init__(self, function: DCFunction) -> None:
        graph = graph_of(function)
        self._function, self._is_restricted = function, bool(graph and restricted([graph.form]))
        self._box = (
            (graph.box or (graph.layout.lower, graph.layout.upper)) if graph else (-np.inf, np.inf)
        )

    def __contains__(self, x: Floats) -> bool:
        if (x != np.clip(x, *self._box)).any():
            return False
        return not self._is_restricted or np.isfinite(self._function(x))

    def find(self, center: Floats, rng: np.random.Generator) -> Floats:
        """The centre, off the bounds; or another point, if it is outside."""
        lower, upper = self._box
        margin = np.minimum(1.0, (upper - lower) / 2)
        drawn = (rng.normal(size=len(center)) for _ in range(_RANDOM_CENTRES))
        for x in itertools.chain([center], (center + level for level in _CENTRES), drawn):
            if (x := np.clip(x, lower + margin, upper - margin)) in self:
                return np.asarray(x)
        return self.require(center)

    def require(self, center: Floats) -> Floats:
        if center not in self:
            raise ValueError(f"f is not defined at {show_point(center)}; pass an x0 in its domain")
        return center

    def fit(self, center: Floats, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Draw x towards the centre and y towards x, until they and 2x − y are inside."""
        step, x = y - x, np.clip(x, *self._box)
        for _ in range(_HALVINGS):
            if x in self and x + step in self and x - step in self:
                return x, x + step
            x, step = (x + center) / 2, step / 2
        return center, center


def _convex_parts(
    function: DCFunction, pairs: list[tuple[Floats, Floats]]
) -> list[tuple[str, Component]]:
    if has_split(function):
        return [("f1", function.f1), ("f2", function.f2)]
    majorants = (Majoriser(function).at(y) for _, y in pairs[-_MAJORANTS:])
    return [("a majorant", majorant.function().f1) for majorant in majorants]


def _pair(center: Floats, radius: float, k: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    x = center + radius * rng.uniform(0, 2) * rng.normal(size=len(center))
    if k % _CYCLE < 2:
        x = np.round(x) if k % _CYCLE else center
    step = radius * 10 ** rng.uniform(*_STEP_EXPONENTS) * rng.normal(size=len(center))
    if k % 2:
        step *= np.arange(len(center)) == k // 2 % len(center)
    return x, x + step


Component = Callable[[Floats], tuple[float, Floats]]


def _check_chord(name: str, oracle: Component, x: Floats, y: Floats) -> None:
    left, middle, right = (oracle(point)[0] for point in (2 * x - y, x, y))
    excess = middle - (left + right) / 2
    if excess > _ROUNDING * (abs(left) + abs(right) + abs(middle)) + _noise(oracle, x):
        raise ValueError(
            f"{name} is not convex: at {show_point(x)} it lies {excess:.3g} above its chord from "
            f"{show_point(2 * x - y)} to {show_point(y)}"
        )


def _check_tangent(name: str, oracle: Component, x: Floats, y: Floats) -> None:
    (value, subgradient), other = oracle(x), oracle(y)[0]
    excess = value + subgradient @ (y - x) - other
    if excess > _ROUNDING * (abs(value) + abs(other)) + _noise(oracle, x):
        raise ValueError(
            f"{name} returns a wrong subgradient at {show_point(x)}: its tangent there lies "
            f"{excess:.3g} above {name} at {show_point(y)}"
        )


def _noise(oracle: Component, x: Floats) -> float:
    """Rounding error in a value that is small only because its terms cancel."""
    return _CANCELLATION * float((1 + np.abs(oracle(x)[1])) @ (1 + np.abs(x)))
