"""A user's convex function as a term."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from nsopt._typing import Floats, Oracle, Shape
from nsopt.dc._asking import ask
from nsopt.dc._expression import Expression, lift, repeatable
from nsopt.dc.atoms._support import like
from nsopt.dc.graph import NotDCError
from nsopt.dc.primitives import UserFunction


@repeatable
def convex(oracle: Oracle, x: Any) -> Any:
    """A convex function of an affine x, given as ``array -> (value, subgradient)``.

    The array and the subgradient have the shape of x. `check` samples for a wrong subgradient, or
    for a function that is not convex.
    """
    if not callable(oracle):
        raise TypeError(f"convex takes an oracle and then an expression, not {oracle!r:.60} first")
    name, term = getattr(oracle, "__name__", type(oracle).__name__), lift(x)
    text = f"convex({name}, {term})"
    if not term._form.is_affine:
        raise NotDCError(
            f"cannot prove that {text} is DC: an oracle needs an affine argument. Move the "
            "nonlinear part into the oracle, or pass all of f as one oracle to nsopt.minimize"
        )
    primitive = UserFunction(oracle=_Flat(oracle, term.shape, f"the oracle {name}"))
    return like(Expression(term._form.apply(primitive, np.array([0, term.size])), (), text), [x])


@dataclass(frozen=True, eq=False)
class _Flat:
    oracle: Oracle
    shape: Shape
    name: str

    def __call__(self, t: Floats) -> tuple[float, Floats]:
        value, subgradient = ask(self.name, self.oracle, t.reshape(self.shape))
        return value, subgradient.ravel()
