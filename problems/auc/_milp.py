"""Model (3) of the thesis as it is printed, for a cross-check with any MILP solver."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint

from nsopt._checks import check_count
from nsopt._files import replacing
from nsopt._typing import Floats, Ints, Matrix
from nsopt.problems.auc._pairs import check_bags, check_epsilon, normalise


@dataclass(frozen=True, eq=False, repr=False)
class MILP:
    """Model (3), as the minimisation of minus the count.

    Attributes
    ----------
    c, integrality, bounds, constraints
        The arguments of `scipy.optimize.milp`.
    variables : dict of slices
        The columns of ``w``, ``v``, ``z``, ``gamma``, ``zeta``, ``theta`` and ``omega``.
    scale : ndarray
        Each feature's standard deviation, or inf if it is constant. ``w`` acts on X / scale.
    """

    c: Floats
    integrality: Ints
    bounds: Bounds
    constraints: LinearConstraint
    variables: dict[str, slice]
    scale: Floats

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords for ``scipy.optimize.milp(**model.arguments)``."""
        return {name: getattr(self, name) for name in ("c", "integrality", "bounds", "constraints")}

    def coef(self, x: Floats) -> Floats:
        """The weights of the original features in a solution."""
        return np.asarray(x[self.variables["w"]] / self.scale)

    def write_mps(self, path: str | os.PathLike[str]) -> None:
        """Write the model in free MPS format."""
        with replacing(Path(path)) as draft, draft.open("w", encoding="ascii") as file:
            file.writelines(f"{line}\n" for line in self._mps_lines())

    def _mps_lines(self) -> Iterator[str]:
        A, low, high = sp.csc_array(self.constraints.A), self.constraints.lb, self.constraints.ub
        names = [f"{k}{i}" for k, at in self.variables.items() for i in range(at.stop - at.start)]
        yield from ("NAME auc", "ROWS", " N cost")
        yield from (f" {'E' if equal else 'L'} r{row}" for row, equal in enumerate(low == high))
        yield "COLUMNS"
        markers = np.diff(self.integrality, prepend=0)
        for column, name in enumerate(names):
            if markers[column]:
                yield f" m{column} 'MARKER' '{'INTORG' if markers[column] > 0 else 'INTEND'}'"
            yield f" {name} cost {self.c[column]}"
            for at in range(A.indptr[column], A.indptr[column + 1]):
                yield f" {name} r{A.indices[at]} {A.data[at]}"
        yield "RHS"
        yield from (f" rhs r{row} {high[row]}" for row in np.flatnonzero(high))
        yield "BOUNDS"
        for name, least, most in zip(names, self.bounds.lb, self.bounds.ub, strict=True):
            if most == np.inf:
                yield f" FR bound {name}"
            else:
                yield from (f" LO bound {name} {least}", f" UP bound {name} {most}")
        yield "ENDATA"


def milp(
    X: Matrix, y: Any, groups: Any = None, *, epsilon: float = 1e-4, max_variables: int = 1_000_000
) -> MILP:
    """Build model (3), which is model (2) if each bag has one instance.

    For the instances i of the positive bags p, and k of the negative bags n, maximise Σ Ω_pn with

        v = X w / scale,  −1 ≤ w ≤ 1,  z_ik ≤ v_i − v_k + 1 − ε,  Σ_k z_ik ≥ |n| γ_in,
        θ_i + γ_in ≥ 2 ζ_in,  Σ_i ζ_in = Ω_pn,  Σ_i θ_i = 1,  0 ≤ Ω ≤ 1,  z, γ, ζ, θ binary.

    The big-M of 1 keeps every v_i − v_k above ε − 1, so w shrinks, and a win needs a somewhat
    wider margin than in `maximize` with the same ε.

    Parameters
    ----------
    X, y, groups
        As in `maximize`.
    epsilon : float
        Keep it well above the solver's tolerances, or that will report false optima.
    max_variables : int
        A larger model is refused before anything is built.
    """
    X, y, groups = check_bags(X, y, groups)
    epsilon, positive = check_epsilon(epsilon), y[groups] > 0
    (rows, d), m, P = X.shape, int(positive.sum()), int((y > 0).sum())
    k, N = rows - m, len(y) - P
    sizes = {"w": d, "v": rows, "z": m * k, "gamma": m * N, "zeta": m * N, "theta": m}
    sizes["omega"] = P * N
    if sum(sizes.values()) > check_count("max_variables", max_variables):
        raise ValueError(
            f"model (3) would have {sum(sizes.values()):,} variables, {m * (k + 2 * N + 1):,} of "
            f"them binary, but max_variables is {max_variables:,}; use fewer bags, or raise it"
        )
    Z, columns, spread = normalise(X, np.ones(rows))
    scale = np.full(d, np.inf)
    scale[columns] = spread
    constraints = _constraints(sp.csr_array(Z) @ _select(columns, d), y, groups, epsilon)

    def by_variable(default: float, **values: float) -> Floats:
        return np.repeat([float(values.get(name, default)) for name in sizes], list(sizes.values()))

    starts = [0, *np.cumsum(list(sizes.values())).tolist()]
    return MILP(
        c=by_variable(0, omega=-1),
        integrality=by_variable(1, w=0, v=0, omega=0).astype(np.int64),
        bounds=Bounds(by_variable(0, w=-1, v=-np.inf), by_variable(1, v=np.inf)),
        constraints=constraints,
        variables={name: slice(*starts[at : at + 2]) for at, name in enumerate(sizes)},
        scale=scale,
    )


def _constraints(Z: Matrix, y: Floats, groups: Ints, epsilon: float) -> LinearConstraint:
    i, k = np.flatnonzero(y[groups] > 0), np.flatnonzero(y[groups] < 0)
    in_p, in_n = (_select(np.unique(groups[at], return_inverse=True)[1]).T for at in (i, k))
    rows, m, P, N = len(groups), len(i), in_p.shape[0], in_n.shape[0]
    eye, kron = sp.eye_array, sp.kron
    lead = _select(np.repeat(i, len(k)), rows) - _select(np.tile(k, m), rows)
    sizes = sp.diags_array(np.tile(in_n.sum(axis=1), m))
    owner = _select(np.repeat(np.arange(m), N))
    _ = None
    # The blocks of w, v, z, gamma, zeta, theta and omega, then the lower and the upper limit.
    table: list[tuple[list[Any], float, float]] = [
        ([_, -lead, eye(m * len(k)), _, _, _, _], -np.inf, 1 - epsilon),  # (3b)
        ([Z, -eye(rows), _, _, _, _, _], 0, 0),  # (3c) and (3d)
        ([_, _, -kron(eye(m), in_n, "csr"), sizes, _, _, _], -np.inf, 0),  # (3f)
        ([_, _, _, -eye(m * N), 2 * eye(m * N), -owner, _], -np.inf, 0),  # (3g)
        ([_, _, _, _, kron(in_p, eye(N), "csr"), _, -eye(P * N)], 0, 0),  # (3h)
        ([_, _, _, _, _, in_p, _], 1, 1),  # (3i)
    ]
    blocks, low, high = zip(*table, strict=True)
    heights = [next(block.shape[0] for block in row if block is not None) for row in blocks]
    A = sp.block_array(blocks, format="csc")
    return LinearConstraint(A, np.repeat(low, heights), np.repeat(high, heights))


def _select(index: Ints, width: int | None = None) -> Matrix:
    """The matrix whose row r has a single 1, in column index[r]."""
    shape = len(index), int(index.max()) + 1 if width is None else width
    return sp.csr_array((np.ones(len(index)), (np.arange(len(index)), index)), shape=shape)
