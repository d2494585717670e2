"""A model's predictions, and the figures that measure them against the truth."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from nsopt._typing import Bools, Floats, Ints
from nsopt.learn._classifier import DCClassifier
from nsopt.learn.wrappers import is_multi_label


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
        model = getattr(model, "pipeline_", model)
        while hasattr(model, "steps"):  # The samples are transformed only once.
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


@dataclass(frozen=True)
class Outcomes:
    """A row for each sample, and a column for each question "is it this one?".

    Two classes make one question, of the positive class. More classes make one each, of which
    exactly one holds: they are `exclusive`. Several labels make one each too. A figure is the mean
    over the questions for which it is defined, and NaN if there is none.
    """

    names: list[Any]
    truth: Bools
    predicted: Bools
    scores: Floats
    probabilities: Floats | None
    exclusive: bool

    @classmethod
    def of(cls, y: NDArray[Any], said: Predictions, positive: Any = None) -> Outcomes:
        """The outcomes of predictions. Of two classes, the later is positive by default."""
        names, scores, probabilities = said.classes.tolist(), said.scores, said.probabilities
        if y.ndim == 2:
            return cls(names, y > 0, said.labels > 0, scores, probabilities, exclusive=False)
        asked = list(range(len(names)))
        if len(names) == 2:
            asked = [1 if positive is None else names.index(positive)]
            scores = np.column_stack([-scores, scores])
        return cls(
            [names[at] for at in asked],
            y[:, None] == said.classes[asked],
            said.labels[:, None] == said.classes[asked],
            scores[:, asked],
            None if probabilities is None else probabilities[:, asked],
            exclusive=len(names) > 2,
        )

    @staticmethod
    def pooled(parts: Sequence[Outcomes]) -> Outcomes:
        """All the parts' samples together."""
        return parts[0]._with(lambda name: np.concatenate([getattr(part, name) for part in parts]))

    def question(self, at: int) -> Outcomes:
        """One class against the rest, or one label."""
        one = self._with(lambda name: getattr(self, name)[:, [at]])
        return replace(one, names=[self.names[at]], exclusive=False)

    def _with(self, array: Callable[[str], Any]) -> Outcomes:
        present = ["truth", "predicted", "scores"]
        present += ["probabilities"] * (self.probabilities is not None)
        return replace(self, **{name: array(name) for name in present})

    def majority(self) -> Bools:
        """The one row of answers that is right most often."""
        shares = self.truth.mean(axis=0)
        return (
            np.eye(len(shares), dtype=bool)[shares.argmax(), :] if self.exclusive else shares > 0.5
        )

    def always(self, answers: Bools) -> Outcomes:
        """The outcomes of giving these answers to every sample."""
        return replace(self, predicted=np.broadcast_to(answers, self.truth.shape))

    def counts(self) -> tuple[Ints, Ints, Ints, Ints]:
        """For each question: the true positives, false negatives, false positives and the rest."""
        truth, said = self.truth, self.predicted
        cells = truth & said, truth & ~said, ~truth & said, ~truth & ~said
        hits, misses, alarms, rejections = (cell.sum(axis=0) for cell in cells)
        return hits, misses, alarms, rejections

    def accuracy(self, weights: Floats | None = None) -> float:
        """The share of right classes, or of right answers over all labels."""
        right = self.truth == self.predicted
        by_sample = right.all(axis=1) if self.exclusive else right.mean(axis=1)
        if weights is not None and not weights.any():
            return math.nan
        return float(np.average(by_sample, weights=weights))

    def auc(self) -> float:
        """The area under the ROC curve."""
        return self._ranking(roc_auc_score)

    def figures(self) -> dict[str, float]:
        """All the figures, by their keys in the report."""
        hits, misses, alarms, rejections = self.counts()
        with np.errstate(invalid="ignore"):
            sensitivity, specificity = hits / (hits + misses), rejections / (rejections + alarms)
            f1 = np.where(hits + misses, 2 * hits / (2 * hits + misses + alarms), np.nan)
        balanced = sensitivity if self.exclusive else (sensitivity + specificity) / 2
        figures = {
            "accuracy": self.accuracy(),
            "auc": self.auc(),
            "balanced_accuracy": defined_mean(balanced),
            "sensitivity": defined_mean(sensitivity),
            "specificity": defined_mean(specificity),
            "f1": defined_mean(f1),
            "average_precision": self._ranking(average_precision_score),
        }
        if self.probabilities is not None:
            errors = (self.probabilities - self.truth) ** 2
            figures["brier"] = float((errors.sum(axis=1) if self.exclusive else errors).mean())
        return figures

    def _ranking(self, measure: Callable[[Bools, Floats], float]) -> float:
        columns = zip(self.truth.T, self.scores.T, strict=True)
        return defined_mean(measure(y, scores) for y, scores in columns if y.any() and not y.all())


def defined_mean(values: Iterable[float]) -> float:
    """The mean of those that are not NaN, or NaN if none is."""
    defined = [value for value in values if not math.isnan(value)]
    return math.fsum(defined) / len(defined) if defined else math.nan
