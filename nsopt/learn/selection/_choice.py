"""The model that suits a data set. Only its kind and its sizes decide, and never a label."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nsopt._typing import Floats
from nsopt.learn import inputs
from nsopt.learn._kernel import LANDMARKS

_RBF_C = 3.0  # On standardised rows, 1 underfits clean data and 10 overfits noisy data.
_WIDE_TOL = 1e-7  # Few rows are quick to fit so closely that weights act exactly as repeats do.
_LEAST_LANDMARKS = 100  # A coarser map is no better than a hyperplane.
_MAP_ENTRIES = 20_000_000  # A map of so many entries takes 160 MB, and its fit some seconds.
_DENSE_ENOUGH = 0.25  # Sparse rows with this share of nonzeros are made dense, to be centred.


class Choice(NamedTuple):
    """A model's name, its parameters, and the kind of data that they suit."""

    name: str
    params: dict[str, Any]
    suits: str


def choose_model(X: Any, weight: Floats | None, *, partly_labeled: bool) -> Choice:
    """The choice for rows or bags. Rows of weight 0 do not count."""
    if inputs.holds_bags(X):
        return Choice("bag-svm", {}, "bags")
    if partly_labeled:
        return Choice("transductive-svm", {"C": "auto"}, "partly labelled rows")
    if sp.issparse(X):
        return Choice("svm", {}, "sparse rows")
    X = np.asarray(X)
    counted = np.arange(len(X)) if weight is None else np.flatnonzero(weight)
    if X.ndim != 2 or _is_wide(X, counted):  # The fit refuses any other shape.
        return Choice("svm", {"tol": _WIDE_TOL}, "as many features as rows, or more")
    landmarks = _MAP_ENTRIES // len(counted)
    if landmarks >= LANDMARKS:
        return Choice("svm", {"kernel": "rbf", "C": _RBF_C}, "dense rows")
    if landmarks < max(X.shape[1], _LEAST_LANDMARKS):
        return Choice("svm", {}, "more rows than a kernel can afford")
    params = {"kernel": "rbf", "C": _RBF_C, "n_components": landmarks}
    return Choice("svm", params, "many dense rows")


def _is_wide(X: Any, rows: Any) -> bool:
    """Whether there are no more different rows than features, so that a hyperplane is enough."""
    seen = set()
    for row in rows:
        seen.add(hash(X[row].tobytes()))
        if len(seen) > X.shape[1]:
            return False
    return True


def dense_if_full(X: Any) -> Any:
    """A sparse matrix as an array, if it has few zeros. Anything else stays as it is."""
    is_full = sp.issparse(X) and X.nnz >= _DENSE_ENOUGH * np.prod(X.shape, dtype=float)
    return X.toarray() if is_full else X
