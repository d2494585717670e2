"""Rows that carry their columns' names from a data set to an estimator."""

from typing import Any

import numpy as np

from nsopt._typing import Matrix


class NamedRows(np.ndarray[Any, Any]):
    """An array whose `feature_names` nsopt's estimators record and check.

    A selection of its rows keeps the names. Anything else that is made from it has none.
    """

    feature_names: list[str] | None = None

    def __getitem__(self, index: Any) -> Any:
        part = self.view(np.ndarray)[index]
        keeps_columns = not isinstance(index, tuple) and part.ndim == self.ndim == 2
        return with_names(part, self.feature_names) if keeps_columns else part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))


def with_names(X: Matrix, names: list[str] | None) -> Matrix:
    """A view of dense rows that knows its columns' names."""
    if names is None or not isinstance(X, np.ndarray):
        return X
    named = X.view(NamedRows)
    named.feature_names = names
    return named
