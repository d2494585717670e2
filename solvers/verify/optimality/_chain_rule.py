"""The chain rule, which takes an expression's graph to its `Derivative` at a point."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse
from scipy.sparse.linalg import lsqr

from nsopt._rounding import ROUNDING
from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.dc import Layout, is_root
from nsopt.dc.graph import Form, Node, nodes_of
from nsopt.dc.primitives import Max, Monotonicity, Norm, Smooth, SumLargest
from nsopt.solvers.core import Budget, Problem
from nsopt.solvers.verify.optimality._convex_term import ConvexTerm
from nsopt.solvers.verify.optimality._derivative import Derivative, Kink

SLOPE_NOISE = 1e-11
"""Of the terms in a slope: what rounding, here and in a linear program, may leave of 0."""
_STEEP = 1e6  # This stands for the slope of a subtracted root at 0.


class NoDerivative(Exception):
    """A slope is not finite, in a place where its effect on f cannot be told."""


class Summand(NamedTuple):
    """form′(x; sign · d)."""

    form: Form
    layout: Layout
    sign: float = 1.0


class _Jet(NamedTuple):
    """A vector to first order."""

    value: Floats
    noise: Floats
    """A bound on the value's rounding error."""
    rows: Matrix
    """Its derivative, as a linear map of y."""
    is_flat: bool


class _Slopes(NamedTuple):
    """Of a node, by each entry of its argument."""

    size: Floats
    turn: Floats
    """By how much curvature changes it within the tolerance."""


def derivative(
    summands: Sequence[Summand], problem: Problem, tol: float, is_lenient: bool, budget: Budget
) -> Derivative:
    """Of a sum at the problem's start. If lenient, kinks and constraints within tol are met."""
    nonlinear = problem.nonlinear
    limits = [] if nonlinear is None else [Summand(nonlinear.form, nonlinear.layout)]
    chain = _Chain(problem.start, [*summands, *limits], tol, is_lenient, budget)
    passes = [_Pass(chain, summand) for summand in summands]
    walls = [wall for each in passes for wall in each.walls]
    linear = sparse.vstack([chain.active_rows(problem), *walls], format="csr")
    borders = [_Pass(chain, limit) for limit in limits]
    cone = sparse.vstack([linear, *(each.jet.rows[each.active] for each in borders)], format="csr")
    width = problem.size + len(chain.kinks)
    for rows in (cone, *(r for k in chain.kinks for r in (k.pieces, k.ceiling) if r is not None)):
        rows.resize(rows.shape[0], width)
    row = np.sum([each.jet.rows[:, :width].toarray()[0] for each in passes], axis=0)
    terms, turn = np.sum([each.slope_sizes(np.ones(1)) for each in passes], axis=0)
    if not np.isfinite(np.concatenate([row, terms, cone.data])).all():
        raise NoDerivative
    for border in borders:  # A curved constraint turns the slope as f's own curvature does.
        weights = np.zeros(border.form.size)
        weights[border.active] = _multipliers(cone, row, problem.size)[linear.shape[0] :]
        turn = turn + border.slope_sizes(weights)[1]
    slack = SLOPE_NOISE * terms + np.fmin(turn, tol * np.maximum(terms, 1))
    is_nonlinear = np.arange(cone.shape[0]) >= linear.shape[0]
    cusps = chain.has_cusps, chain.is_a_lower_bound
    return Derivative(problem.size, chain.kinks, row, cone, is_nonlinear, terms, slack, *cusps)


def _multipliers(cone: Matrix, row: Floats, n: int) -> Floats:
    """The sizes of those with which the constraints' normals best cancel the slope."""
    multipliers: Floats = lsqr(cone[:, :n].T, row[:n])[0]
    return np.abs(multipliers)


class _Chain:
    """What the passes over several forms share: the point, and the kinks found so far."""

    def __init__(
        self, x: Floats, summands: list[Summand], tol: float, is_lenient: bool, budget: Budget
    ) -> None:
        self.x, self.tol, self.is_lenient, self.budget = x, tol, is_lenient, budget
        nodes = [node for each in summands for node in nodes_of([each.form])]
        most = sum(n.size + n.argument.size for n in nodes if _may_have_kinks(n))
        self.width = len(x) + most
        self.radii = np.concatenate([np.full(len(x), tol), np.zeros(most)])
        """How far each entry of y moves, if x does by tol."""
        self.kinks: list[Kink] = []
        self.has_cusps, self.is_a_lower_bound = False, True
        self._hinges: dict[bytes, int] = {}

    def reach(self, rows: Matrix) -> Floats:
        return np.asarray(abs(rows) @ self.radii)

    def window(self, rows: Matrix, noise: Floats) -> Floats:
        """How close to 0 the values of these rows count as 0."""
        return noise + self.reach(rows) if self.is_lenient else noise

    def active_rows(self, problem: Problem) -> Matrix:
        matrix, limit = problem.polyhedron.inequalities
        noise = ROUNDING * (abs(matrix) @ np.abs(self.x) + np.abs(limit))
        rows = sparse.csr_array(matrix, copy=True)
        rows.resize(len(limit), self.width)
        return rows[np.flatnonzero(limit - matrix @ self.x <= self.window(rows, noise))]

    def add(self, kink: Kink) -> int:
        """The column of a new kink."""
        self.budget.check()
        column = len(self.x) + len(self.kinks)
        self.kinks.append(kink)
        self.radii[column] = kink.count * kink.bound(self.radii)
        return column

    def selection(self, jet: _Jet, segments: Ints, taken: Bools, tied: Bools, left: Ints) -> Matrix:
        """The rows of sums of the entries that are taken, and of the `left` largest that tie."""
        weights, links = taken.astype(float), []
        for i in np.flatnonzero(left).tolist():
            entries = segments[i] + np.flatnonzero(tied[segments[i] : segments[i + 1]])
            pieces = jet.rows[entries]
            if jet.is_flat and len(entries) == 2 and (pieces.indices < len(self.x)).all():
                base, column, factor = self._hinge(pieces)
                weights[entries[base]] = 1
                links.append((i, column, factor))
            else:
                links.append((i, self.add(Kink(pieces, int(left[i]), jet.is_flat)), 1.0))
        return self.combined(jet.rows, segments, weights, links)

    def _hinge(self, pieces: Matrix) -> tuple[int, int, float]:
        """The larger of two pieces, as one of them plus a multiple of a column (v·d)₊.

        All kinks on one hyperplane share that column, so that they can cancel.
        """
        gap = pieces[:1] - pieces[1:]
        gap.sort_indices()
        if not gap.nnz:
            return 0, 0, 0.0
        lead = float(gap.data[0])
        normal = gap.data / lead
        key = gap.indices.astype(np.int64).tobytes() + normal.tobytes()
        if key not in self._hinges:
            rows = sparse.csr_array((normal, gap.indices, [0, gap.nnz, gap.nnz]), (2, self.width))
            self._hinges[key] = self.add(Kink(rows, is_flat=True))
        return int(lead > 0), self._hinges[key], abs(lead)

    def combined(
        self, rows: Matrix, segments: Ints, weights: Floats, links: Sequence[Sequence[float]] = ()
    ) -> Matrix:
        """Each segment's weighted sum of rows, plus the links: (segment, column, factor)."""
        shape = len(segments) - 1, len(weights)
        total = sparse.csr_array((weights, np.arange(len(weights)), segments), shape) @ rows
        if links:
            i, column, factor = np.transpose(links)
            places = i.astype(np.int64), column.astype(np.int64)
            total = total + sparse.csr_array((factor, places), total.shape)
        return total


def _may_have_kinks(node: Node) -> bool:
    return node.primitive is not None and not isinstance(node.primitive, Smooth)


class _Pass:
    """One form's derivative, from its variables up."""

    def __init__(self, chain: _Chain, summand: Summand) -> None:
        self.chain, (self.form, self.layout, self.sign) = chain, summand
        self.nodes = nodes_of([self.form])
        self.jets: dict[Node, _Jet] = {}
        self.slopes: dict[Node, _Slopes] = {}
        self.walls: list[Matrix] = []
        """Rows that must not rise, or a root would lift f at an infinite slope."""
        for node in self.nodes:
            chain.budget.check()
            self.jets[node] = self._of_node(node)
        self.jet = self._of_form(self.form)

    @cached_property
    def active(self) -> Ints:
        """The entries that are met, of a form that must be at most 0."""
        jet = self.jet
        return np.flatnonzero(jet.value >= -self.chain.window(jet.rows, jet.noise))

    def slope_sizes(self, weights: Floats) -> Floats:
        """By variable, the size of the terms in the slope of a weighted sum of the form's entries,
        and how far curvature turns them."""
        sizes = {node: np.zeros((node.size, 2)) for node in self.nodes}
        found = np.zeros((len(self.chain.x), 2))

        def pass_down(form: Form, weights: Floats) -> None:
            for node, rows in form.terms.items():
                sizes[node] += abs(rows.to_scipy(node.size)).T @ weights

        pass_down(self.form, np.c_[weights, 0 * weights])
        for node in reversed(self.nodes):
            if node.variable is not None:
                found[self.layout.span(node.variable)] += sizes[node]
            elif node.primitive is None:
                below = np.abs(node.matrix).T @ sizes[node].reshape(len(node.matrix), -1)
                pass_down(node.argument, below.reshape(-1, 2))
            else:
                size, turn = self.slopes[node]
                outer, turned = sizes[node].repeat(np.diff(node.segments), axis=0).T
                pass_down(node.argument, np.c_[outer * size, turned * size + outer * turn])
        return found.T

    def _of_form(self, form: Form) -> _Jet:
        value, noise = form.offset, ROUNDING * np.abs(form.offset)
        total, is_flat = sparse.csr_array((form.size, self.chain.width)), True
        for node, rows in form.terms.items():
            jet, matrix = self.jets[node], rows.to_scipy(node.size)
            value, total = value + matrix @ jet.value, total + matrix @ jet.rows
            noise = noise + abs(matrix) @ (jet.noise + ROUNDING * np.abs(jet.value))
            is_flat &= jet.is_flat
        return _Jet(value, noise, total, is_flat)

    def _of_node(self, node: Node) -> _Jet:
        chain = self.chain
        if node.variable is not None:
            span = self.layout.span(node.variable)
            rows = self.sign * sparse.eye_array(node.size, chain.width, k=span.start, format="csr")
            return _Jet(chain.x[span], np.zeros(node.size), rows, True)
        jet = self._of_form(node.argument)
        value = node.evaluate(jet.value)
        if not np.isfinite(value).all():
            raise NoDerivative
        if node.primitive is None:
            matrix = sparse.kron(
                node.matrix, sparse.eye_array(node.size // len(node.matrix)), "csr"
            )
            return _Jet(value, abs(matrix) @ jet.noise, matrix @ jet.rows, jet.is_flat)
        is_selection = isinstance(node.primitive, Max | SumLargest)
        rule = self._selection if is_selection else self._convex
        rows, self.slopes[node] = (rule if _may_have_kinks(node) else self._smooth)(node, jet)
        noise = np.add.reduceat(self.slopes[node].size * jet.noise, node.segments[:-1])
        return _Jet(value, noise, rows, jet.is_flat and is_selection)

    def _smooth(self, node: Node, jet: _Jet) -> tuple[Matrix, _Slopes]:
        assert node.primitive is not None
        reach = self.chain.reach(jet.rows) + jet.noise
        slope, *moved = (
            node.primitive.evaluate(jet.value + side * reach, node.segments)[1]
            for side in (0, 1, -1)
        )
        turn = np.nan_to_num(np.fmax(*np.abs(np.array(moved) - slope)), posinf=0)
        if is_root(node) and (cusps := -jet.value <= self.chain.window(jet.rows, 0 * reach)).any():
            slope[cusps], turn[cusps] = self._cusp_slopes(node, jet, cusps), 0
        return self.chain.combined(jet.rows, node.segments, slope), _Slopes(np.abs(slope), turn)

    def _cusp_slopes(self, node: Node, jet: _Jet, cusps: Bools) -> Floats:
        """A root that f adds holds its argument at 0. One that f subtracts is just steep."""
        if self.form.size > 1 or any(node in other.argument.terms for other in self.nodes):
            raise NoDerivative
        is_subtracted = self.form.terms[node].to_dense(node.size)[0] > 0  # The node is −root.
        self.walls.append(-jet.rows[np.flatnonzero(cusps & ~is_subtracted)])
        self.chain.has_cusps = True
        self.chain.is_a_lower_bound &= not (cusps & is_subtracted).any()
        return np.where(is_subtracted[cusps], _STEEP, 0.0)

    def _selection(self, node: Node, jet: _Jet) -> tuple[Matrix, _Slopes]:
        assert node.primitive is not None
        starts, lengths = node.segments[:-1], np.diff(node.segments)
        owner = np.arange(node.size).repeat(lengths)
        count = np.minimum(max(int(node.primitive.parameter), 1), lengths)
        last = np.lexsort((-jet.value, owner))[starts + count - 1][owner]
        gap, noise = jet.value - jet.value[last], jet.noise + jet.noise[last]
        reach = self.chain.window(jet.rows, 0 * noise)
        near = np.flatnonzero(np.abs(gap) <= noise + reach + reach[last])
        tied = np.zeros(len(gap), dtype=bool)
        apart = jet.rows[near] - jet.rows[last[near]]
        tied[near] = np.abs(gap[near]) <= self.chain.window(apart, noise[near])
        taken = (gap > 0) & ~tied
        left = count - np.bincount(owner[taken], minlength=node.size)
        is_settled = left == np.bincount(owner[tied], minlength=node.size)
        taken, tied = taken | tied & is_settled[owner], tied & ~is_settled[owner]
        rows = self.chain.selection(jet, node.segments, taken, tied, left * ~is_settled)
        moving = np.bincount(owner, tied & (np.diff(jet.rows.indptr) > 0))
        share = np.minimum(left / np.maximum(moving, 1), 1)
        return rows, _Slopes(taken + tied * share[owner], np.zeros(len(gap)))

    def _convex(self, node: Node, jet: _Jet) -> tuple[Matrix, _Slopes]:
        primitive, chain = node.primitive, self.chain
        assert primitive is not None
        slope = primitive.evaluate(jet.value, node.segments)[1]
        reach, window = chain.reach(jet.rows), chain.window(jet.rows, jet.noise)
        size, turn, links = np.abs(slope), np.zeros(len(slope)), []
        for i, span in enumerate(map(slice, node.segments[:-1], node.segments[1:])):
            chain.budget.check()
            t = jet.value[span]
            if isinstance(primitive, Norm) and (np.abs(t) > window[span]).any():
                turn[span] = reach[span].max() / np.abs(t).max()
                continue
            centre = 0 * t if isinstance(primitive, Norm) else t
            term = ConvexTerm(primitive, centre, float(window[span].max()))
            change, is_a_jump = term.turn()
            if is_a_jump:
                kink = self._curved_kink(term, jet._replace(rows=jet.rows[span]), change)
                links.append((i, chain.add(kink), 1.0))
                size[span] += change
                slope[span], turn[span] = 0, chain.tol * change
            else:
                turn[span] = change * reach[span].max() / term.step
        return chain.combined(jet.rows, node.segments, slope, links), _Slopes(size, turn)

    def _curved_kink(self, term: ConvexTerm, jet: _Jet, jump: Floats) -> Kink:
        kink = Kink(jet.rows, slope_along=term.slope_along)
        kink.is_monotone = term.primitive.monotonicity is not Monotonicity.NONE
        kink.steepness = float((np.abs(term.slope_along(jump)) + jump).max())
        if not self.form.is_convex:  # Otherwise nothing reads the ceiling, which is dear.
            box, size = term.box(self.chain.budget), len(term.t)
            ends = sparse.diags_array(box.T.ravel()) @ jet.rows[np.arange(size).repeat(2)]
            pairs, tied = np.arange(0, 2 * size + 1, 2), np.ones(2 * size, dtype=bool)
            jet = jet._replace(rows=sparse.csr_array(ends))
            highest = self.chain.selection(jet, pairs, ~tied, tied, np.ones(size, dtype=np.int64))
            kink.ceiling = sparse.csr_array(np.ones((1, size))) @ highest
            kink.steepness = float(np.abs(box).max())
        return kink
