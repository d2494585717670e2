"""A model's objective as a common term plus one for each block of rows.

The hook gives R + Σ over the samples of a loss, without saying which part is which. So it is called
on a small sample and on the two parts of that: the terms that all three have make up R. Each worker
then calls it on its block, and leaves those terms out. That is right only for a sum over samples,
so on the sample and on every block, the terms of two parts must add up to that of the whole. So
must those of the sample's parts in each block.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import nsopt as ns
from nsopt._parallel import Held
from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.dc import Expression, Layout, form_of, restricted
from nsopt.dc.graph import Form, Node, Rows, lending
from nsopt.learn import _formula, _hooks
from nsopt.learn._training import TrainingData
from nsopt.learn.blocks._rows import Task, gathered, sending_vectors
from nsopt.solvers.core import Shard, Sharded

if TYPE_CHECKING:
    from nsopt.learn._base import DCEstimator

_SAMPLE = 50  # So many samples, evenly spaced in the order of y, show which terms are common.
_SCALES = 1.0, 1e-4  # Sums are compared at random points of these sizes, in case one overflows.
_FAR = 1e2, -1e2, 1e4, -1e4  # On the sample, these also pass a cap or a threshold of a whole sum.
_ROUNDING = 1e-9  # Two sums of the same terms agree to this share of their size.
_TIMEOUT = 300.0  # A fit waits so many seconds for a lost block to be rebuilt.


def sharded_objective(
    model: DCEstimator[Any], data: TrainingData, variables: Mapping[str, Any], constraints: Any
) -> Sharded:
    """The objective of data whose X stays on the workers."""
    reader = _Reader(copy.copy(model), variables, Layout(variables.values()), Form(np.zeros(1)))
    chosen = np.zeros(len(data.y), bool)
    ranks = np.linspace(0, len(chosen) - 1, _SAMPLE, dtype=int)
    chosen[data.y.argsort(kind="stable")[ranks]] = True
    sample = _of_samples(data, chosen)
    starts = [places.start for _, _, places in sample.X.parts()]
    reader = reader.with_common_of(replace(sample, X=gathered(sample.X)), starts, constraints)
    common = Shard(_expression(reader.common), reader.layout, "the objective")
    shards = [
        [Task(reader.shard, own, _of_rows(data, places, None)), block]
        for block, own, places in data.X.parts()
    ]
    with sending_vectors():
        held = Held(_build, shards, data.X.client, _TIMEOUT)
    return Sharded(common, held)


def _build(shard: list[Any], number: int) -> Any:
    task, block = shard
    return task(block)


@dataclass(frozen=True, eq=False)
class _Reader:
    """Calls the hook. It travels whole, so that its `common` term reads its own variables."""

    model: DCEstimator[Any]
    variables: Mapping[str, Any]
    layout: Layout
    common: Form

    def with_common_of(self, sample: TrainingData, starts: list[int], constraints: Any) -> _Reader:
        """`starts` are the sample's first rows from each block."""
        if not (halves := _halves(sample)):
            raise self._refusal("one sample does not show which terms read the data")
        whole = self._form(sample)
        # This refuses a variable that nothing reads, as a fit in memory does.
        _hooks.build_problem(self.model, _expression(whole), constraints, self.variables)
        parts = [self._form(half) for half in halves]
        terms = {
            node: rows
            for node, rows in whole.terms.items()
            if node.variable is None and all(_like(node, rows, part) for part in parts)
        }
        # The linear terms have no nodes of their own. Theirs is what both parts count.
        linear = [self._linear(form) for form in (*parts, whole * -1.0)]
        twice = np.sum(linear, axis=0)
        twice[np.abs(twice) <= _ROUNDING * np.abs(linear).sum(axis=0)] = 0
        slope = self.layout.form.mapped(Rows.from_dense(twice[None, 1:]))
        reader = replace(self, common=Form(twice[:1], terms) + slope.pruned())
        # Halves are alike, and so may agree in a statistic in which the blocks differ.
        pieces = np.split(np.arange(sample.X.shape[0]), starts[1:])
        for each in halves, [_of_rows(sample, rows, sample.X[rows]) for rows in pieces]:
            reader._check(reader._own(whole), each, _SCALES + _FAR)
        return reader

    def shard(self, X: Matrix, data: TrainingData) -> Shard:
        with lending(X):
            own = self._own(self._form(data := replace(data, X=X)))
            self._check(own, _halves(data), _SCALES)
            return Shard(_expression(own), self.layout, "the objective")

    def _form(self, data: TrainingData) -> Form:
        objective = _hooks.call(self.model.objective, data, self.variables)
        if not (isinstance(objective, Expression) and objective.size == 1):
            raise self._refusal(f"it is {objective!r:.60}, and no scalar expression")
        if nodes := restricted([form := form_of(objective)]):
            raise self._refusal(f"{nodes[0].text} is not defined everywhere")
        return form

    def _linear(self, form: Form) -> Floats:
        """The constant, and then the coefficients of the variables."""
        own = {node: rows for node, rows in form.terms.items() if node.variable is not None}
        return np.append(form.offset, self.layout.affine_map(Form(form.offset, own))[0].toarray())

    def _own(self, form: Form) -> Form:
        """The form less the common term."""
        terms, linear = dict(form.terms), {}
        for node, rows in self.common.terms.items():
            if node.variable is not None:
                linear[node] = rows
            elif (found := _like(node, rows, Form(form.offset, terms))) is not None:
                del terms[found]
            else:
                raise self._refusal(_NO_SUM)
        return Form(form.offset, terms) - Form(self.common.offset, linear)

    def _check(self, own: Form, parts: list[TrainingData], scales: tuple[float, ...]) -> None:
        forms = [own * -1.0, *(self._own(self._form(part)) for part in parts)]
        # Terms may cancel, and so each counts alone towards the rounding.
        terms = [Form(np.zeros(1), {node: rows}) for f in forms for node, rows in f.terms.items()]
        terms += [Form(f.offset) for f in forms]
        layout, direction = self.layout, np.random.default_rng(0).normal(size=self.layout.size)
        points = [np.clip(scale * direction, layout.lower, layout.upper) for scale in scales]
        with np.errstate(all="ignore"):
            values = np.array([[layout.evaluate(term, x)[0] for term in terms] for x in points])
            values = values[np.isfinite(np.abs(values).sum(axis=1))]
        if not len(values):
            raise self._refusal("it overflows near 0, where it is checked to be a sum")
        if parts and (np.abs(values.sum(axis=1)) > _ROUNDING * np.abs(values).sum(axis=1)).any():
            raise self._refusal(_NO_SUM)

    def _refusal(self, cause: str) -> ValueError:
        name = type(self.model).__name__
        return ValueError(
            f"the objective of {name} cannot be fitted by shards: {cause}. Or pass X.compute()."
        )


_NO_SUM = (
    "it is not a sum over the samples plus a term without data, as its values on parts of the "
    "data do not add up. Means, counts, extremes, pairs and ranks of samples cause that, and so do "
    "functions of a whole sum; in place of a mean, divide a sum by a parameter"
)


def _like(node: Node, rows: Rows, form: Form) -> Node | None:
    """The node of the form's term that is the same function as this term, if there is one."""
    term = _expression(Form(np.zeros(1), {node: rows}))
    for other, own in form.terms.items():
        is_alike = other.size == node.size and other.primitive == node.primitive
        if is_alike and _formula.are_one_formula(
            _expression(Form(np.zeros(1), {other: own})), term
        ):
            return other
    return None


def _expression(form: Form) -> ns.Expression:
    return Expression(form, (), "")


def _halves(data: TrainingData) -> list[TrainingData]:
    """Two parts of unlike sizes, over which each class is spread. One sample has none."""
    if len(data.y) == 1:
        return []
    is_first = np.zeros(len(data.y), bool)
    is_first[data.y.argsort(kind="stable")[::3]] = True
    return [_of_samples(data, is_first), _of_samples(data, ~is_first)]


def _of_samples(data: TrainingData, chosen: Bools) -> TrainingData:
    rows = np.flatnonzero(chosen if data.groups is None else chosen[data.groups])
    return _of_rows(data, rows, data.X[rows])


def _of_rows(data: TrainingData, rows: Ints | slice, X: Matrix) -> TrainingData:
    """The data of some whole samples, with the features X. The bags are numbered anew."""
    samples, groups = rows, None
    if data.groups is not None:
        is_first = np.diff(data.groups[rows], prepend=-1) > 0
        samples, groups = data.groups[rows][is_first], is_first.cumsum() - 1
    return replace(
        data,
        X=X,
        y=data.y[samples],
        residual=data.residual[rows],
        groups=groups,
        fold_groups=None if data.fold_groups is None else data.fold_groups[samples],
        _weight=data._weight[samples],
        _side={name: values[samples] for name, values in data._side.items()},
        _earlier=None,
        _parts=None,
    )
