"""Nonconvex penalties for sparsity. Each is elementwise, and its parameters broadcast with x."""

from __future__ import annotations

from typing import Any

from nsopt._checks import check_positive
from nsopt.dc._expression import Expression, numbers_in
from nsopt.dc.atoms._piecewise import abs, minimum
from nsopt.dc.atoms._smooth import log1p
from nsopt.dc.atoms._support import atom, concave, positive
from nsopt.dc.primitives import FoldedPenalty


@atom
def mcp(x: Any, lam: Any, gamma: float) -> Any:
    """The minimax concave penalty: lam·|x| − x²/(2 gamma), and flat from |x| = lam·gamma.

    Zhang, Ann. Statist. 38 (2010) 894–942.
    """
    return _folded(x, lam, check_positive("gamma", numbers_in(gamma)), 0.0)._named(f"mcp({x})")


@atom
def scad(x: Any, lam: Any, gamma: float) -> Any:
    """The penalty whose slope is lam up to |x| = lam, and falls linearly to 0 at lam·gamma.

    Fan and Li, J. Amer. Statist. Assoc. 96 (2001) 1348–1360.
    """
    if check_positive("gamma", gamma := numbers_in(gamma)) <= 1:
        raise ValueError(f"scad needs a gamma above 1, such as 3.7, not {gamma!r}")
    return _folded(x, lam, gamma, 1 / gamma)._named(f"scad({x})")


def _folded(x: Expression, lam: Any, gamma: float, straight: float) -> Any:
    lam = positive("lam", lam, zero=True)
    reach = gamma * (lam + (lam == 0))
    return concave(FoldedPenalty(straight), abs(x) / reach, "") * (lam * reach)


@atom
def log_sum(x: Any, eps: Any) -> Any:
    """log(1 + |x|/eps). Candès, Wakin and Boyd, J. Fourier Anal. Appl. 14 (2008) 877–905."""
    return log1p(abs(x) / positive("eps", eps))._named(f"log_sum({x})")


@atom
def capped_l1(x: Any, cap: Any) -> Any:
    """min(|x|, cap). Zhang, J. Mach. Learn. Res. 11 (2010) 1081–1107."""
    return minimum(abs(x), positive("cap", cap, zero=True))._named(f"capped_l1({x})")
