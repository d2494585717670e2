"""A scikit-learn transformer of rows, applied to the instances of bags."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted

from nsopt._arrays import checked_if_sparse
from nsopt._names import in_order_of, names_of, with_names
from nsopt.learn.inputs import _labels, _rows


class InstanceTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Fit a transformer to the instances of all bags together, and apply it to each bag.

    Parameters
    ----------
    transformer : estimator
        Any transformer of rows, or a `Pipeline` of them. If it uses y, each instance has the
        label of its bag. Bags that are pandas DataFrames reach it as one DataFrame. A keyword of
        `fit` with an entry for each bag, such as ``sample_weight``, is repeated like y.

    Attributes
    ----------
    transformer_ : estimator
        The fitted copy of `transformer`.
    names_ : list of str, or None
        The names that the bags of a `Dataset` carried. Later bags are put in their order.

    Examples
    --------
    >>> from sklearn.preprocessing import MinMaxScaler
    >>> bags = InstanceTransformer(MinMaxScaler()).fit_transform([[[0], [2]], [[4]]])
    >>> [bag.tolist() for bag in bags]
    [[[0.0], [0.5]], [[1.0]]]
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit a copy of the transformer to the instances of the bags X."""
        instances, sizes, names = _join(X, None)
        keywords = self._routed(params, sizes)
        self.transformer_ = clone(self.transformer).fit(instances, _repeat(y, sizes), **keywords)
        self.names_ = names
        return self

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> list[Any]:
        """Fit to the bags X, and return them transformed."""
        instances, sizes, names = _join(X, None)
        transformer, keywords = clone(self.transformer), self._routed(params, sizes)
        bags = _split(transformer.fit_transform(instances, _repeat(y, sizes), **keywords), sizes)
        self.transformer_, self.names_ = transformer, names
        return bags

    def get_metadata_routing(self) -> Any:
        """For scikit-learn's metadata routing: a transformer that requests weights gets them."""
        router = MetadataRouter(owner=type(self).__name__)
        if get_routing_for_object(self.transformer).consumes("fit", ["sample_weight", "groups"]):
            mapping = MethodMapping().add(caller="fit", callee="fit")
            router.add(transformer=self.transformer, method_mapping=mapping)
        return router

    def _routed(self, params: dict[str, Any], sizes: list[int]) -> dict[str, Any]:
        if params and get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params)["transformer"]["fit"]
        return {
            name: np.repeat(value, sizes, axis=0) if np.shape(value)[:1] == (len(sizes),) else value
            for name, value in params.items()
        }

    def transform(self, X: Any) -> list[Any]:
        """The bags X with their instances transformed."""
        check_is_fitted(self)
        instances, sizes, _ = _join(X, getattr(self, "names_", None))
        return _split(self.transformer_.transform(instances), sizes)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container of each transformed bag, such as ``"pandas"``."""
        for transformer in (self.transformer, getattr(self, "transformer_", self.transformer)):
            transformer.set_output(transform=transform)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the transformed instances' features."""
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(input_features)

    @property
    def n_features_in_(self) -> int:
        """The number of features of an instance."""
        return int(self.transformer_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        """The names of those features, if the bags had any."""
        names = getattr(self, "names_", None)
        return self.transformer_.feature_names_in_ if names is None else np.array(names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def _join(bags: Any, names: list[str] | None) -> tuple[Any, list[int], list[str] | None]:
    """The instances with these columns, the bags' sizes, and the names that a Dataset gave them."""
    bags = _rows.check_bags(bags)
    if names is not None:  # The transformer was fitted to arrays, so it would not check a frame.
        bags = [
            with_names(bag.to_numpy(), list(map(str, bag))) if hasattr(bag, "iloc") else bag
            for bag in bags
        ]
    names = names or names_of(bags[0])
    bags = [in_order_of(bag, names) for bag in bags]
    sizes = [bag.shape[0] for bag in bags]
    if all(hasattr(bag, "iloc") for bag in bags):
        import pandas as pd  # type: ignore[import-untyped]

        return pd.concat(bags, ignore_index=True), sizes, None
    if all(isinstance(bag, np.ndarray) for bag in bags):  # they may hold text, for an encoder
        return np.concatenate(bags), sizes, names
    return _rows.stack(bags), sizes, names


def _repeat(y: Any, sizes: list[int]) -> Any:
    if y is None:
        return None
    table = np.asarray(y)
    if table.ndim == 2 and len(table) == len(sizes) and table.shape[1] > 1:  # several outputs
        return np.repeat(table, sizes, axis=0)
    return np.repeat(_labels.read_labels(y, len(sizes), "bags"), sizes)


def _split(instances: Any, sizes: list[int]) -> list[Any]:
    if instances.shape[0] != sum(sizes):
        raise ValueError(f"the transformer turned {sum(sizes)} instances into {instances.shape[0]}")
    rows = getattr(instances, "iloc", instances)
    if sp.issparse(instances):
        rows = checked_if_sparse(instances, "the transformer's output")
        rows = sp.csr_matrix(rows) if sp.isspmatrix(instances) else rows
    return [rows[start:end] for start, end in pairwise(np.cumsum([0, *sizes]))]
