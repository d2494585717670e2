"""What every reader returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nsopt._typing import Bools, Ints, Matrix


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """Labelled rows, or labelled bags of rows. A *sample* is a bag if there are bags, else a row.

    Attributes
    ----------
    X : ndarray or CSR array of shape (n_rows, n_features)
        The instances, as float64, in the order of the file.
    y : ndarray of shape (n_samples,)
        The labels as the file writes them: numbers if all are numbers, else text.
    groups : ndarray of shape (n_rows,), or None
        The bag of each row, numbered from 0 in order of first appearance.
    ids : ndarray of shape (n_samples,)
        The samples' names in the file, or else their numbers from 1.
    row_ids : ndarray of shape (n_rows,)
        The same for the rows.
    feature_names : list of str
        From the file, or else ``f1``, ``f2``, ...
    labeled : ndarray of bool, of shape (n_samples,)
        False where a sample has no label, so that its entry of ``y`` is no class.
    format : str
        The format that was read.
    notes : tuple of str
        What the reader decided: which column is the label, and what it left out.
    """

    X: Matrix
    y: NDArray[Any]
    groups: Ints | None
    ids: NDArray[Any]
    row_ids: NDArray[Any]
    feature_names: list[str]
    labeled: Bools
    format: str
    notes: tuple[str, ...] = ()

    @cached_property
    def bags(self) -> list[Matrix] | None:
        """One matrix of instances for each bag, as estimators take them, or None."""
        return None if self.groups is None else split_rows(self.X, self.groups)

    def __repr__(self) -> str:
        bags = "" if self.groups is None else f" in {len(self.y)} bags"
        return f"Dataset({self.X.shape[0]} rows{bags}, {self.X.shape[1]} features)"


def split_rows(X: Matrix, groups: Ints) -> list[Matrix]:
    """The rows of each of the groups 0, 1, ..., in their order in X."""
    ordered = X[np.argsort(groups, kind="stable")]
    sizes = np.bincount(groups)
    return [ordered[end - size : end] for end, size in zip(sizes.cumsum(), sizes, strict=True)]


def default_names(count: int) -> list[str]:
    """Names for features that have none."""
    return [f"f{number}" for number in range(1, count + 1)]
