"""Plots of a ranking: its ROC and precision–recall curves, and the gap of its proof."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from nsopt._checks import check_choice
from nsopt._typing import Bools, Floats
from nsopt.study.plots import _axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from nsopt.solvers import Result


def plot_roc(y_true: Any, scores: Any, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw a ROC curve, with its area in the legend. Tied scores count half.

    Parameters
    ----------
    y_true : array-like
        Labels of two classes. The one that sorts last is positive, as in ``classes_[1]``.
    scores : array-like
        Higher for the positive class, as from ``decision_function``.
    ax : matplotlib.axes.Axes, optional
        Pass the same axes again to compare several curves.
    label : str, optional
    """
    from sklearn.metrics import auc, roc_curve

    false_rate, true_rate, _ = roc_curve(*_read_ranking(y_true, scores, "a ROC curve"))
    area = f"AUC {auc(false_rate, true_rate):.3f}"

    ax = _axes.axes(ax)
    name = area if label is None else f"{_axes.literal(label)} ({area})"
    ax.plot(false_rate, true_rate, label=name, **_axes.next_style(ax))
    if not any(line.get_gid() == "guide" for line in ax.lines):
        ax.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, zorder=1, gid="guide")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return _axes.finish(ax, "false positive rate", "true positive rate", loc="lower right")


def plot_precision_recall(
    y_true: Any,
    scores: Any,
    ax: Axes | None = None,
    label: str | None = None,
    *,
    positive: Any = None,
) -> Axes:
    """Draw a precision–recall curve, with its average precision in the legend.

    A grey line marks the share of positives, which is the precision of guessing. The parameters
    are those of `plot_roc`. `positive` is the class to be found, such as a model's ``positive_``.
    The scores keep their meaning if that is the class which sorts first.
    """
    from sklearn.metrics import average_precision_score, precision_recall_curve

    sought, scores = _read_ranking(y_true, scores, "a precision–recall curve")
    if positive is not None:
        if positive not in (classes := np.unique(y_true).tolist()):
            raise ValueError(f"positive is {positive!r}, but the classes are {classes}")
        sought, scores = (sought, scores) if positive == classes[1] else (~sought, -scores)
    precision, recall, _ = precision_recall_curve(sought, scores)
    area = f"AP {average_precision_score(sought, scores):.3f}"

    ax = _axes.axes(ax)
    name = area if label is None else f"{_axes.literal(label)} ({area})"
    ax.plot(recall, precision, drawstyle="steps-post", label=name, **_axes.next_style(ax))
    ax.plot([0, 1], [sought.mean()] * 2, color="0.6", linewidth=0.8, zorder=1, gid="guide")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return _axes.finish(ax, "recall", "precision", loc="lower left")


def _read_ranking(y_true: Any, scores: Any, curve: str) -> tuple[Bools, Floats]:
    """Which samples are positive, and their scores."""
    labels, scores = np.asarray(y_true), np.asarray(scores, dtype=float)
    if labels.ndim != 1 or scores.shape != labels.shape:
        raise ValueError(
            f"{curve} needs one score for each label, but y_true has shape {labels.shape} "
            f"and scores {scores.shape}"
        )
    if (labels != labels).any() or not np.isfinite(scores).all():
        raise ValueError("y_true or scores contain NaN or infinity")
    classes = np.unique(labels)
    if len(classes) != 2:
        raise ValueError(f"{curve} needs two classes, but y_true has {len(classes)}")
    return labels == classes[1], scores


def plot_gap(
    result: Result, ax: Axes | None = None, label: str | None = None, *, against: str = "time"
) -> Axes:
    """Draw the relative gap (f − bound) / max(|f|, 1) of a branch-and-bound run, in percent.

    Parameters
    ----------
    result : Result
        Its history has the series ``bound``, as the ``result_`` of an `AUCClassifier` does.
    ax : matplotlib.axes.Axes, optional
    label : str, optional
    against : {"time", "nodes"}
    """
    check_choice("against", against, ("time", "nodes"))
    if not hasattr(result, "history"):
        raise TypeError(f"plot_gap takes one Result, such as model.result_, not {result!r:.60}")
    history = result.history
    for series in ("bound", against):
        if series not in history:
            raise ValueError(
                f"the history has no series {series!r}, so it is not one of branch-and-bound"
            )
    fun = np.minimum.accumulate(history["fun"])
    with np.errstate(invalid="ignore"):  # there is no gap before the first solution
        gap = 100 * (fun - np.fmax.accumulate(history["bound"])) / np.maximum(np.abs(fun), 1)
    ending = "proved optimal" if result.status == "optimal" else f"{gap[-1]:.3g}% left"

    ax = _axes.axes(ax)
    ax.step(
        history[against],
        gap,
        where="post",
        marker="o",
        markevery=[-1],
        clip_on=False,
        label=ending if label is None else f"{_axes.literal(label)} ({ending})",
        **_axes.next_style(ax),
    )
    ax.update_datalim([(0, 0)])
    ax.lines[-1].sticky_edges.x.append(0)
    ax.lines[-1].sticky_edges.y.append(0)
    ax.autoscale()
    if against == "time":
        _axes.show_seconds(ax)
    return _axes.finish(ax, against, "gap to the bound (%)")
