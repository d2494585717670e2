"""A classifier's decision regions in the plane, with its samples."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from nsopt._checks import check_count, check_positive
from nsopt._typing import Bools, Floats, Ints
from nsopt.study.plots import _axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BORDER = 0.08  # relative to the samples' extent, so that no marker is cut
_MARKER_AREA = 8000  # square points for all markers together, so that many do not hide the regions


def plot_boundary(
    estimator: Any,
    X: Any,
    y: Any,
    ax: Axes | None = None,
    *,
    margin: float | None = None,
    resolution: int = 200,
) -> Axes:
    """Draw the decision regions of a classifier of two features, and the samples on them.

    The instances of a bag are joined to their mean. A ring marks the witness, the instance that
    speaks most for the bag's class, in each bag of the estimator's ``positive_`` class; with more
    than two classes, in every bag.

    Parameters
    ----------
    estimator
        A fitted classifier, pipeline or search, with ``decision_function`` or ``predict_proba``.
    X : array or DataFrame with two columns, or a list of them
        Rows or bags, as the estimator takes them.
    y : array-like
        A label for each row or bag. One that is no class of the estimator means unlabelled.
    ax : matplotlib.axes.Axes, optional
    margin : float, optional
        With two classes, also draw where the score is this much above and below 0.
    resolution : int
        The points along each side of the grid.
    """
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(estimator)
    if not hasattr(estimator, "classes_"):
        raise TypeError(
            f"plot_boundary draws a classifier, but this {type(estimator).__name__} has no classes"
        )
    samples = _read(X)
    classes = np.asarray(estimator.classes_).tolist()
    codes = _class_codes(y, classes, samples.count)
    if margin is not None and check_positive("margin", margin) and len(classes) > 2:
        raise ValueError(f"margin needs two classes, but the estimator has {len(classes)}")
    grid = _grid(samples.points, check_count("resolution", resolution, 2))
    scores = _scores(estimator, samples, grid.reshape(2, -1).T)

    ax = _axes.axes(ax)
    _draw_regions(ax, grid, scores.T.reshape(-1, *grid.shape[1:]), margin)
    if samples.groups is None:
        _draw_points(ax, samples.points, codes, classes)
    else:
        _draw_bags(ax, samples.points, samples.groups, codes)
        _draw_points(ax, samples.points, codes[samples.groups], classes)
        ringed = codes >= 0 if len(classes) > 2 else codes == classes.index(_positive(estimator))
        _draw_witnesses(ax, samples, _scores(estimator, samples, samples.points), codes, ringed)
    names = samples.columns or ["feature 1", "feature 2"]
    ax.set(xlabel=_axes.literal(names[0]), ylabel=_axes.literal(names[1]))
    _axes.keep_shapes(ax, *np.ptp(grid, axis=(1, 2)))
    _axes.legend_below(ax)
    return ax


@dataclass(frozen=True)
class _Samples:
    points: Floats
    groups: Ints | None
    count: int
    columns: list[Any] | None  # of a DataFrame


def _read(X: Any) -> _Samples:
    from nsopt.learn.inputs import check_bags, holds_bags

    in_bags = holds_bags(X)
    parts = check_bags(X) if in_bags else [X]
    arrays = [np.asarray(p.toarray() if scipy.sparse.issparse(p) else p, float) for p in parts]
    if arrays[0].shape[1:] != (2,) or not len(arrays[0]):
        raise ValueError(
            f"a boundary can be drawn for samples of 2 features, not of shape {arrays[0].shape}"
        )
    points = np.concatenate(arrays)
    if not np.isfinite(points).all():
        raise ValueError("X contains NaN or infinity")
    columns = list(parts[0].columns) if hasattr(parts[0], "iloc") else None
    if not in_bags:
        return _Samples(points, None, len(points), columns)
    groups = np.repeat(np.arange(len(arrays)), [len(bag) for bag in arrays])
    return _Samples(points, groups, len(arrays), columns)


def _class_codes(y: Any, classes: list[Any], count: int) -> Ints:
    """Each label's index among the classes, or −1."""
    labels = np.asarray(y, dtype=object)
    if labels.shape != (count,):
        raise ValueError(f"X has {count} samples, but y has shape {labels.shape}")
    index = {label: code for code, label in enumerate(classes)}
    others = sorted({str(label) for label in labels if label not in index})
    if len(others) > 1:
        raise ValueError(
            f"y has the labels {others[0]} and {others[1]}, but the classes are {classes}, and "
            "only one other label can mark the unlabelled samples"
        )
    return np.array([index.get(label, -1) for label in labels])


def _grid(points: Floats, resolution: int) -> Floats:
    low, high = points.min(axis=0), points.max(axis=0)
    border = np.where(high > low, _BORDER * (high - low), 1.0)
    return np.array(np.meshgrid(*np.linspace(low - border, high + border, resolution).T))


def _scores(estimator: Any, samples: _Samples, points: Floats) -> Floats:
    """A column for each class, of which the largest wins."""
    X: Any = points
    if samples.columns is not None:
        X = importlib.import_module("pandas").DataFrame(points, columns=samples.columns)
    if samples.groups is not None:
        scores = _instance_scores(estimator, X)
    elif hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X))
    else:
        scores = np.asarray(estimator.predict_proba(X))
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores


def _instance_scores(estimator: Any, bag: Any) -> Floats:
    if hasattr(estimator, "instance_scores"):
        return np.asarray(estimator.instance_scores([bag])[0])
    if hasattr(estimator, "best_estimator_"):
        return _instance_scores(estimator.best_estimator_, bag)
    if hasattr(estimator, "steps"):
        bag = estimator[:-1].transform([bag])[0] if len(estimator) > 1 else bag
        return _instance_scores(estimator[-1], bag)
    return np.asarray(estimator.decision_function([bag[i : i + 1] for i in range(len(bag))]))


def _positive(estimator: Any) -> Any:
    """The class whose bags have witnesses. Other libraries' classifiers take it to be the last."""
    if hasattr(estimator, "best_estimator_"):
        return _positive(estimator.best_estimator_)
    if hasattr(estimator, "steps"):
        return _positive(estimator[-1])
    positive = getattr(estimator, "positive_", None)
    return estimator.classes_[-1] if positive is None else positive


def _draw_regions(ax: Axes, grid: Floats, scores: Floats, margin: float | None) -> None:
    for code, own in enumerate(scores):
        lead = own - np.delete(scores, code, axis=0).max(axis=0)
        if lead.max() > 0:
            ax.contourf(*grid, lead, [0, 2 * lead.max()], colors=[_axes.color(code)], alpha=0.12)
        if lead.min() < 0 < lead.max():
            ax.contour(*grid, lead, [0], colors="black", linewidths=1.2)
        if margin is not None and lead.min() < margin < lead.max():
            ax.contour(*grid, lead, [margin], colors="0.3", linewidths=0.8, linestyles="--")
    if margin is not None:
        ax.plot([], [], color="0.3", linewidth=0.8, linestyle="--", label=f"score ±{margin:g}")
    ax.set(xlim=(grid[0].min(), grid[0].max()), ylim=(grid[1].min(), grid[1].max()))


def _draw_points(ax: Axes, points: Floats, codes: Ints, classes: list[Any]) -> None:
    size = float(np.clip(_MARKER_AREA / len(points), 6, 36))
    # A few labels among many unlabelled points must stand out.
    emphasis = 2.5 if np.mean(codes < 0) > 0.5 else 1.0
    for code, label in enumerate(classes):
        _axes.scatter(
            ax,
            points[codes == code],
            s=emphasis * size,
            color=_axes.color(code),
            marker=_axes.marker(code),
            edgecolors="white",
            linewidths=0.4,
            zorder=4,
            label=_axes.literal(f"class {label}"),
        )
    if (codes < 0).any():
        _axes.scatter(
            ax, points[codes < 0], s=size / 2, c="0.5", lw=0, zorder=3, label="unlabelled"
        )


def _draw_bags(ax: Axes, points: Floats, groups: Ints, codes: Ints) -> None:
    from matplotlib.collections import LineCollection

    sums = np.column_stack([np.bincount(groups, column) for column in points.T])
    means = sums / np.bincount(groups)[:, None]
    colors = ["0.5" if code < 0 else _axes.color(code) for code in codes[groups]]
    spokes = list(np.stack([points, means[groups]], axis=1))
    ax.add_collection(LineCollection(spokes, colors=colors, linewidths=0.7, alpha=0.4))
    ax.plot([], [], color="0.5", linewidth=0.7, label="same bag")


def _draw_witnesses(
    ax: Axes, samples: _Samples, scores: Floats, codes: Ints, ringed: Bools
) -> None:
    if scores.shape[1] == 2:
        scores = scores - scores[:, ::-1]
    witnesses = []
    for bag in np.flatnonzero(ringed):
        members = np.flatnonzero(samples.groups == bag)
        witnesses.append(members[scores[members, codes[bag]].argmax()])
    _axes.scatter(
        ax,
        samples.points[witnesses],
        s=130,
        facecolors="none",
        edgecolors="black",
        zorder=5,
        label="witness",
    )
