"""The model for a data set, if the user names none or asks for ``auto``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from nsopt.data import Dataset

_RBF_C = 3.0  # on standardised rows, 1 underfits clean data and 10 overfits noisy data
_MOST_LANDMARKS = 1000  # as the kernel's map has by default
_LEAST_LANDMARKS = 100  # a coarser map is no better than a hyperplane
_MAP_ENTRIES = 20_000_000  # rows times landmarks: 160 MB, and seconds for a fit


class Choice(NamedTuple):
    """A model's name, its parameters, and the kind of data that they suit."""

    name: str
    params: dict[str, Any]
    suits: str


def choose_model(data: Dataset) -> Choice:
    """The model of ``--model auto``. Only the data's kind and sizes decide it, never a label."""
    if data.groups is not None:
        return Choice("bag-svm", {}, "bags")
    if _is_partly_labeled(data):
        return Choice("transductive-svm", {"C": "auto"}, "partly labelled rows")
    rows, features = data.X.shape
    if not isinstance(data.X, np.ndarray):
        return Choice("svm", {}, "sparse rows")
    if features >= rows:
        return Choice("svm", {}, "as many features as rows, or more")
    landmarks = _MAP_ENTRIES // rows
    if landmarks >= _MOST_LANDMARKS:
        return Choice("svm", {"kernel": "rbf", "C": _RBF_C}, "dense rows")
    if landmarks < max(features, _LEAST_LANDMARKS):
        return Choice("svm", {}, "more rows than a kernel can afford")
    params = {"kernel": "rbf", "C": _RBF_C, "n_components": landmarks}
    return Choice("svm", params, "many dense rows")


def _is_partly_labeled(data: Dataset) -> bool:
    """Whether a transductive model applies. It has no form for several labels."""
    return data.y.ndim == 1 and not data.labeled.all()
