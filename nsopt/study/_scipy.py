"""SciPySolver: the methods of ``scipy.optimize.minimize`` as solvers."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nsopt._typing import Floats

if TYPE_CHECKING:
    from nsopt.solvers import Monitor, Problem, Result

_ENDLESS = 10**8  # in place of SciPy's own limits, so that the run's are the only ones


class _Method(NamedTuple):
    derivatives: int
    """The order up to which it asks for them."""
    takes: tuple[str, ...] = ()
    limits: tuple[str, ...] = ("maxiter",)


_BOUNDS, _BOTH = ("bounds",), ("bounds", "linear constraints")
_METHODS = {
    "Nelder-Mead": _Method(0, _BOUNDS, ("maxiter", "maxfev")),
    "Powell": _Method(0, _BOUNDS, ("maxiter", "maxfev")),
    "COBYLA": _Method(0, _BOTH),
    "COBYQA": _Method(0, _BOTH, ("maxiter", "maxfev")),
    "CG": _Method(1),
    "BFGS": _Method(1),
    "Newton-CG": _Method(1),
    "L-BFGS-B": _Method(1, _BOUNDS, ("maxiter", "maxfun")),
    "TNC": _Method(1, _BOUNDS, ("maxfun",)),
    "SLSQP": _Method(1, _BOTH),
    "trust-constr": _Method(1, _BOTH),
    "dogleg": _Method(2),
    "trust-ncg": _Method(2),
    "trust-exact": _Method(2),
    "trust-krylov": _Method(2),
}
_SPELLINGS = {name.lower(): name for name in _METHODS}


def is_scipys(method: object) -> bool:
    """Whether it is the name of one of SciPy's methods."""
    return isinstance(method, str) and method.lower() in _SPELLINGS


class SciPySolver:
    """A method of ``scipy.optimize.minimize``, for `compare` or as any ``method`` or ``solver``.

    It gets the run's ``tol``, and is stopped at the run's limits. Where it wants a gradient it
    gets g1 − g2, and for a Hessian, differences of those, which count as evaluations. Bounds and
    linear constraints are passed on, and a method that takes none raises ValueError. A run that
    SciPy ends has the status ``"undecided"``, and SciPy's message.

    Parameters
    ----------
    method : str
        Such as ``"Powell"``, ``"Nelder-Mead"`` or ``"L-BFGS-B"``, in any letter case.
    options : dict, optional
        SciPy's options for it, which may also be given as keywords.

    Examples
    --------
    >>> import nsopt as ns
    >>> x = ns.Variable(2)
    >>> ns.minimize(ns.norm(x - 1), method=SciPySolver("Powell"), max_nfev=20).nfev
    20
    """

    def __init__(self, method: str, options: Mapping[str, Any] | None = None, **more: Any) -> None:
        if not is_scipys(method):
            raise ValueError(f"unknown SciPy method {method!r}; choose from {', '.join(_METHODS)}")
        self.method, self.options = _SPELLINGS[method.lower()], {**(options or {}), **more}

    def __repr__(self) -> str:
        return f"SciPySolver({self.method!r}{f', {self.options}' if self.options else ''})"

    def __str__(self) -> str:
        return self.method + listed_options(self.options)

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        """Minimise from the problem's start, under the monitor's limits."""
        from scipy.optimize import minimize

        from nsopt.solvers.methods.outside import OutsideRun

        needs, run = _METHODS[self.method], OutsideRun(problem, monitor, has_iterations=True)
        given = self._constraints(problem) | {"method": self.method, "tol": monitor.tol}
        given["options"] = dict.fromkeys(needs.limits, _ENDLESS) | self.options
        is_in_fortran = self.method == "COBYLA" and "scipy.optimize._cobyla" in sys.modules

        def method(watched: Problem, x0: Floats) -> Any:
            oracle = _Oracle(watched)
            value = oracle.value_for_fortran if is_in_fortran else oracle.value
            with np.errstate(all="ignore"):
                found = minimize(
                    oracle.with_slope if needs.derivatives else value,
                    x0,
                    jac=needs.derivatives > 0 or None,
                    hess=oracle.hessian if needs.derivatives > 1 else None,
                    callback=lambda x, *_: None if oracle.error else run.iterate(oracle.known(x)),
                    **given,
                )
            if oracle.error is not None:
                raise oracle.error
            found.x = found.x if np.isfinite(found.x).all() else None
            return found

        return run.of(method)

    def _constraints(self, problem: Problem) -> dict[str, Any]:
        from scipy.optimize import Bounds, LinearConstraint

        from nsopt.solvers.core import Polyhedron

        given, polyhedron = {}, problem.polyhedron
        if np.isfinite([polyhedron.lower, polyhedron.upper]).any():
            self._require("bounds")
            given["bounds"] = Bounds(polyhedron.lower, polyhedron.upper)
        if len(polyhedron.limit):
            self._require("linear constraints")
            free = np.full(problem.size, np.inf)
            rows = Polyhedron(-free, free, polyhedron.matrix, polyhedron.limit)
            matrix, limit, equalities = rows.standard_form
            if self.method == "COBYLA":  # Before SciPy 1.16 it takes inequalities only.
                (matrix, limit), equalities = rows.inequalities, 0
            lowest = np.where(np.arange(len(limit)) < equalities, limit, -np.inf)
            given["constraints"] = [
                LinearConstraint(matrix[part].toarray(), lowest[part], limit[part])
                for part in (slice(equalities), slice(equalities, None))
                if len(limit[part])
            ]
        return given

    def _require(self, kind: str) -> None:
        if kind not in _METHODS[self.method].takes:
            able = ", ".join(name for name, each in _METHODS.items() if kind in each.takes)
            raise ValueError(f"SciPy's {self.method} takes no {kind}; these do: {able}")


class _Oracle:
    """A problem's function as SciPy asks for it. Where it is not defined, it is infinite."""

    def __init__(self, problem: Problem) -> None:
        from nsopt.dc import NotFinite

        self._function, self._undefined = problem.function, (NotFinite, OverflowError)
        self._values: dict[int, float] = {}
        """By the hash of each point, since SciPy tells of its iterates without their values."""
        self.error: BaseException | None = None

    def value(self, x: Floats) -> float:
        with suppress(*self._undefined):
            if not math.isnan(f := self._function(x)):
                self._values[hash(x.tobytes())] = f
                return f
        return math.inf

    def value_for_fortran(self, x: Floats) -> float:
        """An exception cannot pass through the COBYLA of SciPy before 1.16, which prints that its
        call-back has failed. So it is kept for later, and NaN ends the method."""
        if self.error is None:
            try:
                return self.value(x)
            except BaseException as error:
                self.error = error
        return math.nan

    def with_slope(self, x: Floats) -> tuple[float, Floats]:
        with suppress(*self._undefined):
            if not math.isnan((at := self._function.evaluate(x)).f):
                self._values[hash(x.tobytes())] = at.f
                return at.f, at.g1 - at.g2
        return math.inf, np.zeros(len(x))

    def known(self, x: Floats) -> tuple[Floats, float] | None:
        """The point and its value, if it has been evaluated. COBYLA may tell of others."""
        f = self._values.get(hash(x.tobytes()))
        return None if f is None else (x, f)

    def hessian(self, x: Floats) -> Floats:
        from scipy.optimize import approx_fprime

        changes = approx_fprime(x, lambda y: self.with_slope(y)[1]).reshape(len(x), len(x))
        return np.asarray((changes + changes.T) / 2)


def listed_options(options: Mapping[str, Any]) -> str:
    """For a method's name in a table: those of its options that are numbers or words."""
    plain = [f"{k}={v}" for k, v in options.items() if isinstance(v, str | int | float)]
    return f"({', '.join(plain)})" if plain else ""
