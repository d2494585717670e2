"""A model's answers, as the columns of a table, and that table as CSV."""

from __future__ import annotations

import csv
import io
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from nsopt._files import inert

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from nsopt._typing import Floats

Columns: TypeAlias = dict[str, list[Any]]


@dataclass(frozen=True)
class Predictions:
    """For each sample: its label or a row of several, its scores, and any probabilities."""

    classes: NDArray[Any]
    labels: NDArray[Any]
    scores: Floats
    probabilities: Floats | None = None

    @classmethod
    def of(cls, model: Any, samples: Any) -> Predictions:
        """What a fitted model says of these samples."""
        from nsopt.learn import DCClassifier
        from nsopt.learn.wrappers import is_multi_label

        while hasattr(model, "steps"):  # so that the samples are transformed only once
            model, samples = model[-1], model[:-1].transform(samples) if len(model) > 1 else samples
        found = cls.by_scores(
            model.classes_, model.decision_function(samples), is_multi_label(model)
        )
        if isinstance(model, DCClassifier) and type(model).predict is not DCClassifier.predict:
            found = replace(found, labels=model.predict(samples))
        if hasattr(model, "predict_proba"):
            found = replace(found, probabilities=model.predict_proba(samples))
        return found

    @classmethod
    def by_scores(cls, classes: NDArray[Any], scores: Floats, multi_label: bool) -> Predictions:
        """The labels that these scores mean."""
        if multi_label:
            return cls(classes, (scores > 0) * 1, scores)
        winners = (scores > 0) * 1 if scores.ndim == 1 else scores.argmax(axis=1)
        return cls(classes, classes[winners], scores)

    def columns(self) -> Columns:
        """The columns of a table of predictions."""
        columns = self.named("label", self.labels) | self.named("score", self.scores)
        if self.probabilities is None:
            return columns
        return columns | self.named("probability", self.probabilities)

    def named(self, name: str, values: NDArray[Any]) -> Columns:
        """One column of this name, or one for each class."""
        if values.ndim == 1:
            return {name: values.tolist()}
        names = [f"{name}_{label}" for label in self.classes]
        return dict(zip(names, values.T.tolist(), strict=True))


def as_csv(columns: Columns) -> str:
    """The table, with nothing in it that a spreadsheet would run."""
    text = io.StringIO()
    rows = [columns, *zip(*columns.values(), strict=True)]
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()
