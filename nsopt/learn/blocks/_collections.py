"""Reading a Dask array, data frame or bag block by block, each as the estimator reads any X."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from nsopt._parallel import current_client, leave_the_pool, released_on_error
from nsopt._typing import Ints, Matrix
from nsopt.learn.blocks._rows import RemoteRows

if TYPE_CHECKING:
    from nsopt.learn._base import DCEstimator

_T = TypeVar("_T")
_OF_THE_FEATURES = "n_features_in_", "feature_names_in_"


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask collection of blocks. This does not import Dask."""
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "to_delayed")


def computed(model: DCEstimator[Any], X: Any, *vectors: Any) -> tuple[Any, ...]:
    """The arguments of a fit. All come to this process, but for an X that a client can hold.

    They are computed together, since a second reading might give the rows in another order.
    """
    if not any(map(is_lazy, (X, *vectors))):
        return X, *vectors
    import dask

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Computing mixed collections")
        if not is_lazy(X) or current_client() is None:
            return tuple(dask.compute(X, *vectors, traverse=False))
        _check_model(model)
        leave_the_pool()
        if not any(map(is_lazy, vectors)):
            return X, *vectors
        X, *others = dask.persist(X, *vectors, traverse=False)
        return X, *dask.compute(*others, traverse=False)


def by_blocks(method: Callable[[Any], _T], X: Any) -> list[_T]:
    """What a method gives for each block that has any samples, on Dask's current scheduler."""
    import dask

    call = dask.delayed(_UnlessEmpty(method), name="nsopt-scores", pure=False)
    found = [each for each in dask.compute(*map(call, _blocks_of(X))) if each is not None]
    if not found:
        raise ValueError("X has no samples")
    return found


def read(model: DCEstimator[Any], X: Any) -> tuple[Matrix, Ints | None]:
    """The rows and their bags, for a fit. The model gets the attributes of the features."""
    client, reader = current_client(), _UnlessEmpty(partial(_read, copy.copy(model)))
    blocks = [client.submit(reader, each, pure=False) for each in client.compute(_blocks_of(X))]
    with released_on_error(futures := [client.submit(_outline, each) for each in blocks]):
        outlines = client.gather(futures)
    blocks = [block for block, outline in zip(blocks, outlines, strict=True) if outline]
    if not blocks:
        raise ValueError("X has no samples")
    shapes, sizes, features = zip(*filter(None, outlines), strict=True)
    if len(widths := sorted({shape[1] for shape in shapes})) > 1:
        raise ValueError(f"the blocks of X have different numbers of features: {widths}")
    if len(names := {tuple(each.get("feature_names_in_", ())) for each in features}) > 1:
        first, second, *_ = sorted(names)
        raise ValueError(f"the blocks of X have different columns: {first} and {second}")
    for name in _OF_THE_FEATURES:
        vars(model).pop(name, None)
    vars(model).update(features[0])
    rows = RemoteRows(blocks, np.cumsum([0, *(shape[0] for shape in shapes)]), widths[0])
    if sizes[0] is None:
        return rows, None
    return rows, np.arange(sum(map(len, sizes))).repeat(np.concatenate(sizes))


class _UnlessEmpty:
    """A function that passes over an empty block, which is what filtering often leaves."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __call__(self, block: Any) -> Any:
        # A bag's part may be an iterator.
        block = block if hasattr(block, "shape") else list(block)
        count = len(block) if isinstance(block, list) else block.shape[0]
        try:
            return self._function(block) if count else None
        except ValueError as error:
            error.add_note("This is in one block of X, within which rows and bags are counted.")
            raise


def _blocks_of(X: Any) -> list[Any]:
    """Each has whole samples, however an array is cut along its other axes."""
    if hasattr(type(X), "rechunk"):
        return list(X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel())
    return list(X.to_delayed())


def _read(model: DCEstimator[Any], block: Any) -> tuple[Matrix, Ints | None, dict[str, Any]]:
    own = copy.copy(model)
    X, groups = own._read(block, reset=True)
    return X, groups, {name: vars(own)[name] for name in _OF_THE_FEATURES if name in vars(own)}


def _outline(block: tuple[Matrix, Ints | None, dict[str, Any]] | None) -> Any:
    if block is None:
        return None
    X, groups, features = block
    return X.shape, None if groups is None else np.bincount(groups), features


def _check_model(model: DCEstimator[Any]) -> None:
    if model.kernel != "linear":
        cause = f"the kernel {model.kernel!r} needs products between the rows of all blocks"
    elif not model._scores_instances:
        cause = "its kernels between bags need the instances of all blocks"
    elif model.takes == "unlabeled":
        cause = "it weighs its unlabelled rows against the labelled ones of all blocks"
    else:
        return
    raise ValueError(
        f"{type(model).__name__} cannot fit a Dask collection by shards: {cause}. Pass X.compute()."
    )
