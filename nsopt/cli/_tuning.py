"""Choosing parameters by folds of the training data: over a grid, or in stages."""

from __future__ import annotations

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import ParameterGrid

from nsopt._typing import Floats, Ints
from nsopt.cli._predictions import Predictions
from nsopt.cli._search import INNER_FOLDS, Grid, parameter_grid
from nsopt.cli._task import Task, scales_itself
from nsopt.cli._validation import count_folds, make_splits, run_all
from nsopt.cli.report import Outcomes, defined_mean
from nsopt.learn.wrappers import Refitter, Split, fit_keywords, recorded_warnings

Candidate: TypeAlias = dict[str, Any]
Merit: TypeAlias = tuple[float, float]
"""The accuracy, and the AUC that breaks its ties."""

_DIGITS = 12  # mean scores that differ by rounding alone are tied
_COSTS = [0.01, 0.1, 1.0, 10.0, 100.0]
_KERNEL_COSTS = [1.0, 10.0, 100.0]  # the rbf map has rows of length 1, which less would underfit
_SHAPES: Grid = {
    "n_planes": [2, 4, 8],
    "pooling": ["max", "mean"],
    "offset": ["hinge", "soft", "hard"],
}


@dataclass(frozen=True)
class Search:
    """Grids to try in turn, each around the best candidate so far. No stage means no tuning.

    `start` holds the parameters until a stage tries them. A stage that does not list C tries the
    best so far and its neighbours in `costs`.
    """

    stages: list[Grid]
    start: Candidate
    costs: list[float]
    folds: int | None
    seed: int

    def candidates(self, stage: Grid, best: Candidate) -> list[Candidate]:
        """The candidates of one stage."""
        if "C" not in stage and best.get("C") in self.costs:
            at = self.costs.index(best["C"])
            stage = stage | {"C": self.costs[max(at - 1, 0) : at + 2]}
        return [best | values for values in ParameterGrid(stage)]


def plan_search(args: argparse.Namespace, task: Task) -> Search:
    """What ``--grid`` or ``--tune`` asks for."""
    if (grid := parameter_grid(args, task)) or not args.tune:
        return Search([grid] if grid else [], {}, [], args.inner_folds, args.seed)
    current = {"scaling": task.scaling} | task.estimator.get_params(deep=False)
    usual = {name: values for name, values in _usual_values(task).items() if name in current}
    free = {
        name: values + [current[name]] * (current[name] not in values)
        for name, values in usual.items()
        if name not in task.fixed
    }
    if not free:
        raise ValueError("--tune finds no parameter to tune; give values as --grid NAME=A,B")
    start = {name: current[name] for name in sorted(free)}
    return Search(list(_stages(free)), start, _COSTS, args.inner_folds, args.seed)


def _usual_values(task: Task) -> Grid:
    values = {"C": _COSTS, **_SHAPES, "class_weight": [None, "balanced"]}
    if scales_itself(task.estimator):  # and makes its own kernel
        return values
    return values | {"kernel": ["linear", "rbf"], "scaling": ["standard", "range"]}


def _stages(free: Grid) -> Iterator[Grid]:
    """A few small grids in place of their product. A kernel shifts the best C and class weight."""

    def only(*names: str) -> Grid:
        return {name: free[name] for name in names if name in free}

    yield only("C", *_SHAPES)
    if "kernel" in free:
        yield only("kernel", "class_weight") | ({"C": _KERNEL_COSTS} if "C" in free else {})
    yield from filter(None, [only("class_weight"), only("scaling")])


def tune(
    task: Task, among: Ints, search: Search, jobs: int | None = 1, *, bar: bool = False
) -> Candidate:
    """The candidate with the best mean accuracy, and among those the best AUC.

    Candidates that the model refuses on these data, such as a C that empties a sphere, are passed
    over.
    """
    if not search.stages:
        return {}
    folds = count_folds(task, among, search.folds, INNER_FOLDS)
    splits = make_splits(task, among, folds, 1, search.seed)
    best = search.start
    scored: list[tuple[Candidate, Merit]] = []
    refused: list[tuple[Candidate, ValueError]] = []
    for stage in search.stages:
        tried = [candidate for candidate, _ in (*scored, *refused)]
        new = [candidate for candidate in search.candidates(stage, best) if candidate not in tried]
        for candidate, merit in zip(new, _merits(task, splits, new, jobs, bar), strict=True):
            if isinstance(merit, ValueError):
                refused.append((candidate, merit))
            else:
                scored.append((candidate, merit))
        best = max(scored, key=lambda pair: pair[1])[0] if scored else best
    if not scored:
        raise ValueError("every candidate of the search failed; {}: {}".format(*refused[0]))
    for candidate, error in refused:
        warnings.warn(f"tuning passed over {candidate}: {error}", stacklevel=1)
    return best


def _merits(
    task: Task, splits: list[Split], candidates: list[Candidate], jobs: int | None, bar: bool
) -> list[Merit | ValueError]:
    """Each candidate's mean over the splits. Those with the same features are fitted in a row."""
    by_features = defaultdict(list)
    for at, candidate in enumerate(candidates):
        by_features[Refitter.features_key(candidate)].append(at)
    work = [(split, members) for members in by_features.values() for split in splits]
    calls = [(task, split, [candidates[at] for at in members]) for split, members in work]
    results = run_all(_try_in_a_row, calls, jobs, unit="tuning fold" if bar else None)
    by_candidate = defaultdict(list)
    for (_, members), merits in zip(work, results, strict=True):
        for at, merit in zip(members, merits, strict=True):
            by_candidate[at].append(merit)
    return [_mean(by_candidate[at]) for at in range(len(candidates))]


def _mean(merits: list[Any]) -> Merit | ValueError:
    if errors := [merit for merit in merits if isinstance(merit, ValueError)]:
        return errors[0]
    accuracy, auc = np.nan_to_num([defined_mean(each) for each in zip(*merits, strict=True)])
    return round(accuracy, _DIGITS), round(auc, _DIGITS)


def _try_in_a_row(task: Task, split: Split, row: list[Candidate]) -> list[Merit | ValueError]:
    """The merits on one split of candidates that share their scaling and their kernel's map."""
    train, test = split
    pipeline = task.tuned(row[0]).pipeline
    seen, unseen = task.take(train), task.take(test)
    if len(pipeline) > 1:
        seen, unseen = pipeline[:-1].fit_transform(seen), pipeline[:-1].transform(unseen)
    refitter = Refitter(pipeline[-1], seen, task.y[train] if task.is_multi_label else None)
    merits: list[Merit | ValueError] = []
    for candidate in row:
        try:
            with recorded_warnings():  # the final fit repeats what matters
                predictions = _predict(task, refitter, candidate, split, unseen)
        except ValueError as error:
            merits.append(error)
        else:
            outcomes = Outcomes.of(task.y[test], predictions)
            merits.append((outcomes.accuracy(task.weights(test)), outcomes.auc()))
    return merits


def _predict(
    task: Task, refitter: Refitter, candidate: Candidate, split: Split, unseen: Any
) -> Predictions:
    train, test = split
    params, weights = task.parameters_in(candidate), task.weights(train)
    keywords = fit_keywords(task.estimator, weights, task.fold_groups(train))
    if not task.is_multi_label:
        return Predictions.of(refitter.fit(task.y[train], keywords, params), unseen)

    def scores_of(label: Ints) -> Floats:
        counted = label if weights is None else label[weights > 0]
        if not np.ptp(counted):  # as `MultiLabelClassifier` answers then
            return np.full(len(test), 2.0 * counted[0] - 1)
        return refitter.fit(label, keywords, params).decision_function(unseen)

    scores = np.column_stack([scores_of(label) for label in task.y[train].T])
    return Predictions.by_scores(task.classes, scores, multi_label=True)
