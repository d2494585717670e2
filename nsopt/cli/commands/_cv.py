"""Estimate a model's accuracy, AUC and other figures by cross-validation.

The folds are stratified, and never split a bag or a group. Imputing, scaling, tuning and
calibration see only the training part of each fold.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nsopt.cli._catalog import AUTO, add_model_arguments, add_wrapper_arguments, at_least
from nsopt.cli._input import add_data_arguments, describe
from nsopt.cli._output import check_outputs, json_text, one_line, show_json, tell, write_all
from nsopt.cli._search import add_search_arguments, workers

if TYPE_CHECKING:
    from nsopt.cli._task import Task
    from nsopt.cli._training import Training
    from nsopt.cli._tuning import Search
    from nsopt.cli._validation import Fold
    from nsopt.cli.report import Outcomes
    from nsopt.learn.wrappers import Split

EXAMPLES = """
nsopt cv musk1 --model auto
nsopt cv musk1 --model mil --tune --jobs 4
nsopt cv slides/ --labels labels.csv --group patient --model auto --predictions folds.csv
nsopt cv sonar.csv --model polyhedral --repeats 5 --plot roc.png --pr-plot pr.png
nsopt cv train.csv --model my_file.py:RampSVM --grid C=0.1,1,10 --json
"""

_FOLDS = 10  # the custom in papers on classification


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--folds",
        metavar="K",
        type=at_least(2),
        help=f"default: {_FOLDS}, or the smallest class's number of samples or groups",
    )
    add("--repeats", metavar="N", type=at_least(1), default=1, help="repeat with other folds")
    add("--json", action="store_true", help="print the results, with every fold's, as JSON")
    for flags, purpose in [
        (["-o", "--output"], "that JSON"),
        (["--predictions"], "each sample's out-of-fold prediction as CSV"),
        (["--plot"], "the ROC curve as PNG, SVG or PDF"),
        (["--pr-plot"], "the precision-recall curve, likewise"),
    ]:
        add(*flags, metavar="FILE", type=Path, help=f"write {purpose}")
    add_model_arguments(parser)
    add_wrapper_arguments(parser)
    add_search_arguments(parser)
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from nsopt.cli import _validation as validation
    from nsopt.cli import report
    from nsopt.cli._task import prepare
    from nsopt.cli._training import Training
    from nsopt.cli._tuning import plan_search

    check_outputs(args, args.output, args.predictions, args.plot, args.pr_plot)
    for flag, path in [("--plot", args.plot), ("--pr-plot", args.pr_plot)]:
        if path:
            report.check_plot(path, flag)
    task = prepare(args, several_labels=True)
    search, training = plan_search(args, task), Training.asked(args)
    n_folds = validation.count_folds(task, task.usable(), args.folds, _FOLDS)
    splits = validation.make_splits(task, task.usable(), n_folds, args.repeats, args.seed)
    with workers(args) as jobs:
        calls = [(task, split, search, training) for split in splits]
        folds = validation.run_all(_evaluate, calls, jobs, unit="fold")
    validation.report_warnings(folds)
    choice = report.choice_of_positive(task, folds)
    outcomes = [
        report.Outcomes.of(task.y[f.test], f.predictions, choice["positive"]) for f in folds
    ]
    summary = _settings(args, task, training, n_folds) | choice
    summary |= report.summarise(task, folds, outcomes)
    summary["tuned"] = [fold.tuned for fold in folds] if search.stages else None
    if args.json:
        show_json(summary)
        if caution := report.verdict(task, summary):
            tell(caution)
    else:
        report.show_report(task, summary, training.remarks(task))
    write_all(_files(args, task, summary, folds, report.Outcomes.pooled(outcomes)))


def _evaluate(task: Task, split: Split, search: Search, training: Training) -> Fold:
    """One outer fold of a nested search: tuning sees only the training part."""
    from nsopt.cli._predictions import Predictions
    from nsopt.cli._tuning import tune
    from nsopt.cli._validation import Fold
    from nsopt.learn.wrappers import recorded_warnings

    train, test = split
    with recorded_warnings() as caught:  # A worker cannot print them itself.
        tuned = tune(task, train, search)
        pipeline = training.fit(task.tuned(tuned), train)
    model, messages = pipeline[-1], list(dict.fromkeys(map(one_line, caught)))
    predictions = Predictions.of(pipeline, task.take(test))
    return Fold(test, predictions, tuned, messages, model.positive_, model.positive_by_)


def _settings(
    args: argparse.Namespace, task: Task, training: Training, folds: int
) -> dict[str, Any]:
    groups = task.fold_groups(task.usable())
    return {
        "data": describe(task.data),
        "model": task.name,
        "auto": (args.model or AUTO).lower() == AUTO,
        "params": task.params,
        "scaling": task.scaling,
        "average": training.average,
        "calibration": training.calibration,
        "folds": folds,
        "repeats": args.repeats,
        "seed": args.seed,
        "groups": None if groups is None else len(set(groups.tolist())),
        "grouped_by": task.data.group_name,
    }


def _files(
    args: argparse.Namespace,
    task: Task,
    summary: dict[str, Any],
    folds: list[Fold],
    pooled: Outcomes,
) -> dict[Path, str | bytes]:
    """The content of each file that was asked for."""
    from nsopt.cli._predictions import as_csv
    from nsopt.cli.report import draw, out_of_fold

    files: dict[Path, str | bytes] = {}
    if args.output:
        files[args.output] = json_text(summary) + "\n"
    if args.predictions:
        files[args.predictions] = as_csv(out_of_fold(task, folds, args.repeats))
    if args.plot or args.pr_plot:
        from nsopt.study import plot_precision_recall, plot_roc

        plots = [(args.plot, plot_roc), (args.pr_plot, plot_precision_recall)]
        files |= {path: draw(plot, task, pooled, path) for path, plot in plots if path}
    return files
