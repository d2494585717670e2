"""Fitting a task's pipeline, with the wrappers that the options ask for."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from typing import Any

from sklearn import config_context
from sklearn.pipeline import Pipeline

from nsopt._typing import Ints
from nsopt.cli._search import INNER_FOLDS
from nsopt.cli._task import Task
from nsopt.learn import AveragedClassifier, CalibratedClassifier, MultiLabelClassifier
from nsopt.learn.wrappers import fit_keywords


@dataclass(frozen=True)
class Training:
    """The number of restarts to average and the method of calibration, if any."""

    average: int | None
    calibration: str | None
    inner_folds: int
    seed: int

    @classmethod
    def asked(cls, args: argparse.Namespace) -> Training:
        """What the command line asks for."""
        calibration = args.calibration or ("sigmoid" if args.probabilities else None)
        return cls(args.average, calibration, args.inner_folds or INNER_FOLDS, args.seed)

    def fit(self, task: Task, among: Ints) -> Pipeline:
        """The task's pipeline, fitted to these samples."""
        pipeline = task.pipeline
        pipeline.set_params(model=self._wrapped(pipeline[-1], task))
        keywords = fit_keywords(pipeline, task.weights(among), task.fold_groups(among))
        with config_context(enable_metadata_routing=False):
            return pipeline.fit(task.take(among), task.y[among], **keywords)

    def _wrapped(self, model: Any, task: Task) -> Any:
        if self.average:
            model = AveragedClassifier(model, n_restarts=self.average, random_state=self.seed)
        if self.calibration:
            model = CalibratedClassifier(
                model, method=self.calibration, cv=self.inner_folds, random_state=self.seed
            )
        if task.is_multi_label:
            model = MultiLabelClassifier(model, label_names=task.classes.tolist())
        return model

    def remarks(self, task: Task) -> list[str]:
        """What is done besides the model's own fit, a line for each."""
        applying = {
            f"one model for each of {len(task.classes)} labels": task.is_multi_label,
            "trained with the samples' weights": task.data.weights is not None,
            f"scores averaged over up to {self.average} restarts": self.average,
            f"probabilities by {self.calibration} calibration": self.calibration,
        }
        return [remark for remark, applies in applying.items() if applies]
