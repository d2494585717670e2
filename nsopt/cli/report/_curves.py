"""The ROC and precision–recall curves of all test folds together."""

from __future__ import annotations

import io
from collections.abc import Callable
from pathlib import Path

from nsopt.cli._task import Task
from nsopt.learn.selection import Outcomes


def check_plot(path: Path, flag: str) -> None:
    """Refuse, before any work is done, a plot that could not be drawn."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"{path}: the name of a plot must end in .png, .svg or .pdf")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise ImportError(f"{flag} needs matplotlib: pip install 'nsopt[plot]'") from None


def draw(plot: Callable[..., object], task: Task, pooled: Outcomes, path: Path) -> bytes:
    """The content of an image file, with a curve for each class or label."""
    from matplotlib.figure import Figure

    figure, image = Figure(figsize=(5, 5), layout="constrained"), io.BytesIO()
    axes, prefix = figure.subplots(), "" if task.is_multi_label else "class "
    for name, truth, scores in zip(pooled.names, pooled.truth.T, pooled.scores.T, strict=True):
        plot(truth, scores, ax=axes, label=f"{prefix}{name}")
    axes.set_title(f"{type(task.estimator).__name__}, test folds pooled")
    figure.savefig(image, dpi=150, format=path.suffix[1:].lower())
    return image.getvalue()
