"""Folds, and running the work on them in parallel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from nsopt._typing import Ints
from nsopt.cli._output import progress, warn
from nsopt.cli._predictions import Predictions
from nsopt.cli._task import Task
from nsopt.learn.wrappers import Split, class_sizes, stratified_splits
from nsopt.solvers.parallel import sound_backend

T = TypeVar("T")


@dataclass(frozen=True)
class Fold:
    """What a fit said of the samples that it had not seen."""

    test: Ints
    predictions: Predictions
    tuned: dict[str, Any]
    warnings: list[str]
    positive: Any
    positive_by: str | None


def count_folds(task: Task, among: Ints, asked: int | None, usual: int) -> int:
    """As many folds as asked, or as usual, provided that each can get a sample of every class.

    Groups and several labels allow no such promise, so there the user may ask for more.
    """
    known = among[task.data.labeled[among]]
    groups = task.fold_groups(known)
    if task.is_multi_label:
        most = len(known if groups is None else np.unique(groups))
        return _within(asked or max(2, min(usual, most)), most, groups is not None)
    sizes = class_sizes(task.y[known], groups)
    rarest = min(sizes, key=sizes.__getitem__)
    if groups is None and sizes[rarest] < (asked or 2):
        raise ValueError(
            f"{asked or 2} folds need as many samples of each class, "
            f"but class {rarest!r} has {sizes[rarest]} to split"
        )
    if groups is None:
        return asked or min(usual, sizes[rarest])
    if sizes[rarest] < 2:
        raise ValueError(
            f"folds by group need each class in two groups or more, but class {rarest!r} is in "
            "one; --group none splits the groups, though cv may then look too good"
        )
    return _within(asked or min(usual, sizes[rarest]), len(np.unique(groups)), True)


def _within(folds: int, most: int, grouped: bool) -> int:
    if folds > most:
        units = "groups" if grouped else "samples"
        raise ValueError(f"{folds} folds need as many {units}, but there are {most} to split")
    return folds


def make_splits(task: Task, among: Ints, folds: int, repeats: int, seed: int) -> list[Split]:
    """Stratified splits of the labelled samples, which keep each group whole."""
    y = _strata(task.y[among], folds) if task.is_multi_label else task.y[among]
    labeled, groups = task.data.labeled[among], task.fold_groups(among)
    found = stratified_splits(y, labeled, groups, folds, repeats, seed)
    splits = [(among[train], among[test]) for train, test in found]
    if not task.is_multi_label:
        for train, _ in splits:
            _check_trains_on_all(task, train)
    return splits


def _strata(labels: NDArray[Any], folds: int) -> Ints:
    """Each sample's rarest label, so that the rare labels are spread over the folds."""
    by_rarity = labels[:, np.argsort(labels.sum(axis=0), kind="stable")]
    strata: Ints = np.where(by_rarity.any(axis=1), by_rarity.argmax(axis=1), labels.shape[1])
    return strata if np.bincount(strata).max() >= folds else np.zeros_like(strata)


def _check_trains_on_all(task: Task, train: Ints) -> None:
    weights = task.weights(train)
    counted = train[task.data.labeled[train] & (True if weights is None else weights > 0)]
    if len(absent := np.setdiff1d(task.classes, task.y[counted])):
        raise ValueError(
            f"one fold has no sample of class {absent.tolist()[0]!r} to train on: it is in too few "
            "groups, or too few of its samples weigh more than 0; try other --folds or --seed"
        )


def run_all(
    function: Callable[..., T], calls: Sequence[tuple[Any, ...]], jobs: int | None, unit: str | None
) -> list[T]:
    """The result of each call, in order, with progress shown if there is a unit to count."""
    parallel = Parallel(jobs, backend=sound_backend(), return_as="generator")
    results = parallel(delayed(function)(*call) for call in calls)
    return list(results if unit is None else progress(results, len(calls), unit))


def report_warnings(folds: Iterable[Fold]) -> None:
    """Print each warning once, with how many folds gave it."""
    for message, count in Counter(text for fold in folds for text in fold.warnings).items():
        warn(f"in {count} of the folds: {message}")
