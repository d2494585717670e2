"""The checked training samples, and the view of them that a model gets."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.dc.graph import lending
from nsopt.learn import inputs
from nsopt.solvers.core import Budget, Result

if TYPE_CHECKING:
    from nsopt.learn.kernels import Space


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainingData:
    """The ``data`` that a model's hooks receive: one problem of a fit.

    Attributes
    ----------
    X : ndarray or sparse array
        The labelled rows, or the instances of all bags, after the kernel's feature map.
    y : ndarray
        +1 or −1 for each row, or for each bag. In a joint multiclass model it is the index of the
        class, in a `DCRegressor` the number to predict, and in a model without y always +1.
    weight : ndarray
        Class weight times sample weight, above 0, for each entry of `y`.
    residual : ndarray
        K(x, x) − ‖map(x)‖² for each row of `X`, which a squared distance must add. It is 0
        without a kernel.
    groups : ndarray or None
        In a model of bags, the bag of each row of `X`, as an index into `y`, in rising order.
    X_unlabeled, weight_unlabeled, residual_unlabeled : ndarray or None
        In a model that takes unlabelled rows, the same for those. There may be none of them.
    fold_groups : ndarray or None
        If ``fit`` was given ``groups``: the group of each entry of `y`, as an integer. Folds
        within the fit must not split one.

    Each name in the model's ``side_data`` is an attribute too, with an entry for each of `y`.
    That of the unlabelled rows has the suffix ``_unlabeled``.
    """

    X: Matrix
    y: NDArray[Any]
    residual: Floats
    groups: Ints | None = None
    X_unlabeled: Matrix | None = None
    residual_unlabeled: Floats | None = None
    fold_groups: Ints | None = None
    _weight: Floats
    _weight_unlabeled: Floats | None = None
    _side: Mapping[str, Any] = field(default_factory=dict)
    _read: set[str] = field(default_factory=set)  # It names the weights that a hook has read.
    _sign: float = 1.0  # It is −1 if the classes are exchanged.
    _for_a_proof: bool = False  # If true, an objective takes the spelling that suits a search.
    _supervised: bool = False  # If true, a transductive objective leaves out the unlabelled rows.
    _budget: Budget = field(default_factory=Budget)  # It limits a built-in model's set-up.
    _earlier: Result | None = None  # This run proved the solution that a warm start begins at.
    _setup: Any = None  # A built-in model keeps here what it has prepared for its own hooks.
    _labeled: Bools | None = None  # If some rows have no label, it marks those that have one.
    _parts: list[Ints] | None = (
        None  # In a problem of two among more classes, these are their rows.
    )
    _space: Space | None = None  # If there is one, X only stands in for the kernel's features.

    @property
    def weight(self) -> Floats:
        self._read.add("weight")
        return self._weight

    @property
    def weight_unlabeled(self) -> Floats | None:
        self._read.add("weight_unlabeled")
        return self._weight_unlabeled

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_side", ()):
            return self._side[name]
        raise AttributeError(
            f"data has no attribute {name!r}; if that is an argument of fit, name it in the "
            "model's side_data"
        )

    @property
    def _rows(self) -> Ints | slice:
        """Which rows of the fit are in this problem."""
        return slice(None) if self._parts is None else np.sort(np.concatenate(self._parts))

    def _with_features(self, features: Matrix, residual: Floats) -> TrainingData:
        """The same data with other features for all their rows, labelled or not."""
        if (labeled := self._labeled) is None:
            return replace(self, X=features, residual=residual, _space=None)
        return replace(
            self,
            X=features[labeled],
            residual=residual[labeled],
            X_unlabeled=features[~labeled],
            residual_unlabeled=residual[~labeled],
            _space=None,
        )

    def _lent(self) -> AbstractContextManager[None]:
        """Expressions that are built in this block need no copy of X, and must end with the fit."""
        return lending(self.X, self.X_unlabeled)

    def _of_parts(self, parts: list[Ints]) -> TrainingData:
        """The data of some rows, which are all labelled and in no bags."""
        rows = np.sort(np.concatenate(parts))
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            residual=self.residual[rows],
            fold_groups=None if self.fold_groups is None else self.fold_groups[rows],
            _weight=self._weight[rows],
            _side={name: values[rows] for name, values in self._side.items()},
            _parts=parts,
        )

    def flipped(self) -> TrainingData:
        """The same data with the two classes exchanged."""
        return replace(self, y=-self.y, _sign=-self._sign)


RESERVED = {*dir(TrainingData), *(each.name for each in fields(TrainingData)), "sample_weight"}
"""No side data may have these names."""


class Solved(NamedTuple):
    """One problem of a fit, and its outcome."""

    data: TrainingData
    solution: dict[str, Any]
    result: Result


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples:
    """The rows or bags to train on. None has weight 0."""

    X: Matrix
    groups: Ints | None
    weight: Floats
    kept: Bools  # which of the given samples these are
    labeled: Bools | None = None  # None unless the model takes unlabelled rows
    fold_groups: Ints | None = None
    side: Mapping[str, Any] = field(default_factory=dict)
    strata: Ints | None = None  # the classes that landmarks must cover, for each sample

    def training_data(self, features: Matrix, residual: Floats) -> TrainingData:
        """The data after the feature map, with the sample weights, and as yet without y."""
        own = self.beside_features()
        own.update(groups=self.groups, _labeled=self.labeled)
        data = TrainingData(X=features, y=np.zeros(len(own["_weight"])), residual=residual, **own)
        return data._with_features(features, residual)

    def beside_features(self) -> dict[str, Any]:
        """The fields of `TrainingData` that do not depend on the features."""
        known = slice(None) if self.labeled is None else self.labeled
        side = {name: values[known] for name, values in self.side.items()}
        if self.labeled is not None:
            side |= {f"{name}_unlabeled": each[~self.labeled] for name, each in self.side.items()}
        return {
            "_side": side,
            "_weight": self.weight[known],
            "_weight_unlabeled": None if self.labeled is None else self.weight[~self.labeled],
            "fold_groups": None if self.fold_groups is None else self.fold_groups[known],
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassSamples(Samples):
    """A classifier's samples, of any number of classes."""

    classes: NDArray[Any]
    codes: Ints  # the class of each labelled sample
    all_X: Matrix  # with the samples of weight 0
    all_codes: Ints  # for those too; −1 where there is no known class
    only_class: int | None = None  # If only this class is labelled, the other is the mark.


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetSamples(Samples):
    """A regressor's samples."""

    targets: Floats  # a column for each output


@dataclass(frozen=True, eq=False, kw_only=True)
class PlainSamples(Samples):
    """Samples without y."""

    all_X: Matrix  # with the samples of weight 0
    all_groups: Ints | None


def gather_classes(
    X: Matrix,
    groups: Ints | None,
    y: Any,
    sample_weight: Any,
    markers: inputs.Marks,
    *,
    one_will_do: bool,
) -> ClassSamples:
    """Check labels and weights. `markers` is empty, or holds the label of unlabelled rows.

    If `one_will_do`, a single class may stand against the unlabelled rows.
    """
    count, what = _count(X, groups)
    labels = inputs.read_labels(y, count, what)
    weight = inputs.read_sample_weight(sample_weight, count, what)
    labeled = ~inputs.find_unlabeled(labels, *markers) if markers else np.ones(count, dtype=bool)
    kept = weight > 0
    classes, codes = inputs.encode(labels[labeled & kept])
    only_class = None
    if one_will_do and len(classes) == 1 and not labeled[kept].all():
        classes, only_class = inputs.with_mark(labels[kept], labeled[kept])
        codes = np.full(len(codes), only_class)
    inputs.check_classes(classes, weighted=not kept.all(), markers=() if labeled.all() else markers)
    all_X, all_codes = X, np.full(count, -1)
    all_codes[labeled & kept] = codes
    X, groups = _select(X, groups, kept)
    if not kept.all():
        for code, label in enumerate(classes):
            all_codes[np.flatnonzero(labeled)[labels[labeled] == label]] = code
    return ClassSamples(
        X=X,
        groups=groups,
        weight=weight[kept],
        kept=kept,
        strata=all_codes[kept],
        labeled=labeled[kept] if markers else None,
        classes=classes,
        codes=codes,
        all_X=all_X,
        all_codes=all_codes,
        only_class=only_class,
    )


def gather_targets(X: Matrix, groups: Ints | None, y: Any, sample_weight: Any) -> TargetSamples:
    """Check a regressor's y and weights."""
    count, what = _count(X, groups)
    targets = inputs.read_targets(y, count, what)
    weight = inputs.read_sample_weight(sample_weight, count, what)
    kept = weight > 0
    X, groups = _select(X, groups, kept)
    return TargetSamples(X=X, groups=groups, weight=weight[kept], kept=kept, targets=targets[kept])


def gather_plain(X: Matrix, groups: Ints | None, sample_weight: Any) -> PlainSamples:
    """Check the weights of samples that have no y."""
    weight = inputs.read_sample_weight(sample_weight, *_count(X, groups))
    kept = weight > 0
    rows, bags = _select(X, groups, kept)
    return PlainSamples(
        X=rows, groups=bags, weight=weight[kept], kept=kept, all_X=X, all_groups=groups
    )


def _count(X: Matrix, groups: Ints | None) -> tuple[int, str]:
    return (X.shape[0], "rows") if groups is None else (int(groups[-1]) + 1, "bags")


def _select(X: Matrix, groups: Ints | None, kept: Bools) -> tuple[Matrix, Ints | None]:
    """The rows or bags that are kept, with the bags numbered anew."""
    if kept.all():
        return X, groups
    if groups is None:
        return X[kept], None
    return X[kept[groups]], (np.cumsum(kept) - 1)[groups[kept[groups]]]


def check_weights_read(data: TrainingData, model: str, given: str | None) -> None:
    """Refuse a model that would ignore its weights. `given` names them, if there are any."""
    if given and "weight" not in data._read:
        raise ValueError(
            f"{given} was given, but the objective of {model} never reads "
            "data.weight; multiply its losses by data.weight"
        )
    others = data._weight_unlabeled
    if others is not None and (others != others[:1]).any() and "weight_unlabeled" not in data._read:
        raise ValueError(
            f"sample_weight differs between unlabelled rows, but the objective of {model} never "
            "reads data.weight_unlabeled; multiply their losses by it, or give them equal weights"
        )
