"""A model's answers, as the columns of a table, and that table as CSV."""

from __future__ import annotations

import csv
import io
from typing import TYPE_CHECKING, Any, TypeAlias

from nsopt._files import inert

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from nsopt.learn.selection import Predictions

Columns: TypeAlias = dict[str, list[Any]]


def columns_of(said: Predictions) -> Columns:
    """The columns of a table of predictions."""
    given = {"label": said.labels, "score": said.scores, "probability": said.probabilities}
    columns: Columns = {}
    for name, values in given.items():
        columns |= {} if values is None else by_class(name, values, said.classes)
    return columns


def by_class(name: str, values: NDArray[Any], classes: NDArray[Any]) -> Columns:
    """One column of this name, or one for each class."""
    if values.ndim == 1:
        return {name: values.tolist()}
    return dict(zip([f"{name}_{label}" for label in classes], values.T.tolist(), strict=True))


def as_csv(columns: Columns) -> str:
    """The table, with nothing in it that a spreadsheet would run."""
    text = io.StringIO()
    rows = [columns, *zip(*columns.values(), strict=True)]
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()
