"""Stratified folds that keep groups whole, and never test on an unlabelled sample."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedGroupKFold

from nsopt._typing import Bools, Ints

Split: TypeAlias = tuple[Ints, Ints]
"""The samples to train on, and those to test on."""


def class_sizes(y: NDArray[Any], groups: NDArray[Any] | None) -> dict[Any, int]:
    """For each class, the number of its samples, or of the groups that hold one."""
    units = np.arange(len(y)) if groups is None else groups
    return {label: len(np.unique(units[y == label])) for label in np.unique(y).tolist()}


def stratified_splits(
    y: NDArray[Any],
    labeled: Bools,
    groups: NDArray[Any] | None,
    folds: int,
    repeats: int,
    seed: int,
) -> list[Split]:
    """Splits that test on each labelled sample once in each repeat.

    An unlabelled sample is for training, unless its group is being tested.
    """
    (known,) = labeled.nonzero()
    _, first, codes = np.unique(y[known], return_index=True, return_inverse=True)
    codes = np.argsort(np.argsort(first))[codes]  # Numbered as they appear, whatever their names.
    units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # callers check the sizes
        if groups is None:
            splitter = RepeatedStratifiedKFold(n_splits=folds, n_repeats=repeats, random_state=seed)
            tests = [known[test] for _, test in splitter.split(codes, codes)]
        else:
            tests = [known[t] for t in _grouped_tests(codes, units[known], folds, repeats, seed)]
    return [(np.flatnonzero(~np.isin(units, units[test])), test) for test in tests]


def _grouped_tests(
    codes: Ints, groups: Ints, folds: int, repeats: int, seed: int
) -> Iterator[Ints]:
    rng = np.random.default_rng(seed)
    if folds > np.bincount(codes).max():  # no class could reach every fold, and sklearn refuses
        codes = np.zeros_like(codes)
    for _ in range(repeats):
        # The splitter's own shuffle spoils the stratification in some releases of scikit-learn.
        shuffled = rng.permutation(groups.max() + 1)[groups]
        yield from (test for _, test in StratifiedGroupKFold(folds).split(codes, codes, shuffled))
