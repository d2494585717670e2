"""From the command line to what is trained: samples, labels and an unfitted pipeline."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from nsopt._typing import Ints
from nsopt.cli._catalog import check_parameters, find_model, parse_value, takes_rows
from nsopt.cli._input import load
from nsopt.cli._output import tell
from nsopt.data import Dataset
from nsopt.learn import DCClassifier, InstanceTransformer

_DENSE_ENOUGH = 0.25
"""Sparse data with this share of nonzeros are made dense, so that they can be centred."""


@dataclass(frozen=True)
class Task:
    """A data set and the pipeline to train on it, whose last step, "model", is the estimator."""

    data: Dataset
    pipeline: Pipeline
    name: str
    params: dict[str, Any]

    @property
    def samples(self) -> Any:
        """The bags, or the matrix of rows."""
        return self.data.X if self.data.bags is None else self.data.bags

    @property
    def y(self) -> NDArray[Any]:
        return self.data.y

    def take(self, indices: Ints) -> Any:
        """Some of the samples."""
        bags = self.data.bags
        return self.data.X[indices] if bags is None else [bags[at] for at in indices]

    def usable(self) -> Ints:
        """The samples that the estimator can learn from."""
        transductive = self.pipeline[-1].takes == "unlabeled"
        return np.flatnonzero(self.data.labeled | transductive)

    def title(self) -> str:
        """The model with the parameters that were set, and what is done to the features."""
        settings = ", ".join(f"{name}={value!r}" for name, value in self.params.items())
        words = {"impute": "imputed", "scale": "standardised"}
        done = " and ".join(words[name] for name, _ in self.pipeline.steps[:-1]) or "unscaled"
        return f"{type(self.pipeline[-1]).__name__}({settings}) on {done} features"


def prepare(args: argparse.Namespace) -> Task:
    """Read the data, build the pipeline, and check that they suit each other."""
    params = {name: parse_value(value) for name, value in args.param}
    estimator = _estimator(args.model, params, args.seed) if args.model else None
    overrides = {}
    if args.unlabeled is None and estimator is not None and estimator.takes == "unlabeled":
        overrides["unlabeled"] = params.get("unlabeled", True)
    data = load(args, **overrides)
    name = args.model or _default_model(data)
    if estimator is None:
        estimator = _estimator(name, params, args.seed)
    _check_suits(estimator, name, data, args.data)
    if estimator.takes == "unlabeled":
        estimator.set_params(unlabeled=_mark(data))
    data, steps = _preprocessing(data, impute=args.impute, scale=args.scale)
    if data.groups is not None:
        steps = [(step, InstanceTransformer(transformer)) for step, transformer in steps]
    return Task(data, Pipeline([*steps, ("model", estimator)]), name, params)


def _estimator(name: str, params: dict[str, Any], seed: int) -> DCClassifier:
    estimator = find_model(name)()
    check_parameters(estimator, list(params))
    seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
    estimator.set_params(**seeded | params)
    return estimator


def _default_model(data: Dataset) -> str:
    if data.groups is not None:
        return "mil"
    return "svm" if data.labeled.all() else "transductive-svm"


def _check_suits(estimator: DCClassifier, name: str, data: Dataset, path: str) -> None:
    classes = np.unique(data.y[data.labeled]).tolist()
    if len(classes) < 2:
        found = f"only the class {classes[0]!r}" if classes else "no labels"
        raise ValueError(f"{path}: training needs two classes, but the file has {found}")
    if data.groups is None and not takes_rows(estimator):
        raise ValueError(f"{path}: {name} takes bags; name the column of bags with --bag")
    if data.groups is not None and estimator.takes != "bags":
        raise ValueError(
            f"{path}: {name} takes single rows, but these are in bags; "
            "use --model mil or auc, or read them as single rows with --bag none"
        )
    unlabeled = np.count_nonzero(~data.labeled)
    if unlabeled and estimator.takes != "unlabeled":
        tell(f"  {name} does not use the {unlabeled} unlabelled samples")
    if not unlabeled and estimator.takes == "unlabeled":
        tell("  every row has a label, so the fit is supervised; --unlabeled names their mark")


def _mark(data: Dataset) -> Any:
    """The label of the unlabelled rows, or None if there are none."""
    return next(iter(data.y[~data.labeled][:1].tolist()), None)


def _preprocessing(
    data: Dataset, *, impute: bool, scale: bool | None
) -> tuple[Dataset, list[tuple[str, Any]]]:
    dense = isinstance(data.X, np.ndarray)
    if not dense and data.X.nnz >= _DENSE_ENOUGH * data.X.shape[0] * data.X.shape[1]:
        data, dense = replace(data, X=data.X.toarray()), True
    steps: list[tuple[str, Any]] = []
    if impute:
        steps.append(("impute", SimpleImputer(keep_empty_features=True)))
    if scale or (scale is None and dense):
        steps.append(("scale", StandardScaler(with_mean=dense)))
    return data, steps
