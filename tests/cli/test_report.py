"""What cv reports and writes, against scikit-learn's metrics of its own predictions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from nsopt.cli import _output, report

FILES = Path(__file__).with_name("files")


def by_fold(measure):
    table = pd.read_csv("folds.csv")
    return [measure(fold) for _, fold in table.groupby(["repeat", "fold"])]


@pytest.mark.parametrize(("flag", "positive"), [("", "sick"), ("--positive fine", "fine")])
def test_the_figures_of_two_classes(nsopt, rows, flag, positive):
    rows.assign(dose=np.sin(rows.index))[7:].to_csv("rows.csv", index=False)
    line = f"cv rows.csv --folds 3 --repeats 2 --probabilities --predictions folds.csv {flag}"
    summary = nsopt(f"{line} --json").json
    sign, other = (1, "fine") if positive == "sick" else (-1, "sick")
    measures = {
        "accuracy": lambda f: metrics.accuracy_score(f.truth, f.label),
        "majority": lambda f: np.mean(f.truth == "sick"),
        "balanced_accuracy": lambda f: metrics.balanced_accuracy_score(f.truth, f.label),
        "sensitivity": lambda f: metrics.recall_score(f.truth, f.label, pos_label=positive),
        "specificity": lambda f: metrics.recall_score(f.truth, f.label, pos_label=other),
        "f1": lambda f: metrics.f1_score(f.truth, f.label, pos_label=positive),
        "auc": lambda f: metrics.roc_auc_score(f.truth, f.score),
        "average_precision": lambda f: metrics.average_precision_score(
            f.truth == positive, sign * f.score
        ),
        "brier": lambda f: metrics.brier_score_loss(f.truth == "sick", f.probability_sick),
    }
    table = pd.read_csv("folds.csv")
    for key, measure in measures.items():
        assert summary[key]["folds"] == pytest.approx(by_fold(measure)), key
        assert summary[key]["std"] == pytest.approx(np.std(by_fold(measure), ddof=1))
        assert summary[key]["pooled"] == pytest.approx(measure(table))
    expected = metrics.confusion_matrix(table.truth, table.label).tolist()
    assert summary["confusion"] == {"classes": ["fine", "sick"], "counts": expected}
    assert table.id.tolist() == 2 * rows.id[7:].tolist()
    assert table.truth.tolist() == 2 * rows.label[7:].tolist()
    assert (summary["positive"], summary["majority"]["answer"]) == (positive, "sick")


def test_the_figures_of_three_classes_are_means_over_them(nsopt, rows):
    rows.assign(label=np.digitize(rows.age + 9 * np.sin(rows.index), [52, 68])).to_csv(
        "t.csv", index=False
    )
    out = nsopt("cv t.csv --folds 3 --predictions folds.csv -o figures.json").out
    summary = json.loads(Path("figures.json").read_text())
    measures = {
        "balanced_accuracy": lambda f: metrics.balanced_accuracy_score(f.truth, f.label),
        "f1": lambda f: metrics.f1_score(f.truth, f.label, average="macro"),
        "auc": lambda f: metrics.roc_auc_score(pd.get_dummies(f.truth), f.filter(like="score")),
    }
    for key, measure in measures.items():
        assert summary[key]["folds"] == pytest.approx(by_fold(measure)), key
    assert "predicted 2" in out and "each class against the rest" in out


def test_the_released_lines_keep_their_form(nsopt, rows):
    summary, lines = (
        nsopt("cv rows.csv -m svm --json").json,
        nsopt("cv rows.csv -m svm").out.splitlines(),
    )
    a, b = (
        [summary[key][part] for part in ("mean", "std", "min", "max")]
        for key in ("accuracy", "auc")
    )
    assert lines[:6] == [
        "SVMClassifier() on standardised features",
        "10-fold cross-validation over rows, seed 0",
        "",
        "            mean     std     min     max",
        "accuracy" + "".join(f"{value:8.1%}" for value in a),
        "AUC     " + "".join(f"{value:8.3f}" for value in b),
    ]
    assert summary["beats_majority"] and not any("no better" in line for line in lines)


def test_a_model_below_the_majority_is_called_so(nsopt):
    shutil.copy(FILES / "default-below-majority.csv", "t.csv")
    assert (
        "no better than always answering 1, the majority, which gets 66.7%.\nTry --model auto"
        in nsopt("cv t.csv -m mil").out
    )
    outcome = nsopt("cv t.csv -m mil --json")
    assert not outcome.json["beats_majority"] and "no better" in outcome.err


def test_groups_bring_a_label_that_only_the_patient_explains_to_chance(nsopt):
    shutil.copy(FILES / "patients-share-slides.csv", "t.csv")
    line = "cv t.csv --bag slide_id -p kernel=rbf --folds 5 --json"
    assert nsopt(f"{line} --group none").json["accuracy"]["mean"] > 0.9
    assert "in 20 groups" in nsopt("info t.csv --bag slide_id --drop patient_id").err
    summary = nsopt(f"{line} --predictions folds.csv").json
    assert summary["accuracy"]["mean"] < 0.7
    assert (pd.read_csv("folds.csv").groupby("group").fold.nunique() == 1).all()


SPY = """\
from nsopt.learn import SVMClassifier

class Spy(SVMClassifier):
    def fit(self, X, y):
        self.seen_ = set(X[:, 0])
        return super().fit(X, y)

    def decision_function(self, X):
        assert not self.seen_ & set(X[:, 0]), "a patient is on both sides"
        return super().decision_function(X)
"""


@pytest.mark.parametrize("inner", ["", "--grid C=1,10", "--probabilities"])
def test_no_inner_fold_splits_a_group(nsopt, rows, inner):
    Path("spy.py").write_text(SPY)
    patient = rows.index // 5
    rows.assign(age=patient + 0.5, patient=patient).to_csv("t.csv", index=False)
    line = f"cv t.csv --label label -m spy.py:Spy --folds 2 --inner-folds 2 --no-scale {inner}"
    assert "no fold splits any of the 12 groups" in nsopt(f"{line} --group patient").out
    nsopt(f"{line} --drop patient --group none", error="a patient is on both sides")


def test_one_patient_to_a_fold_gives_the_pooled_auc(nsopt, rows):
    rows.assign(patient=rows.label + (rows.index % 3).astype(str)).to_csv("t.csv", index=False)
    line = "cv t.csv --group patient --label label"
    out = nsopt(f"{line} --folds 6 --predictions folds.csv").out
    table = pd.read_csv("folds.csv")
    assert "6 of the 6 test folds hold one class only" in out
    assert f"AUC {metrics.roc_auc_score(table.truth, table.score):.3f}" in " ".join(out.split())
    assert nsopt(f"{line} --json").json["folds"] == 3
    nsopt(f"{line} --folds 7", error="7 folds need as many groups, but there are 6")
    rows.assign(patient=rows.label).to_csv("t.csv", index=False)
    nsopt(line, error="class 'fine' is in one")


def test_written_ids_groups_and_labels_stay_text(nsopt, rows):
    ids, labels = "=" + rows.id, "@" + rows.label
    rows.assign(id=ids, label=labels, ward="+w" + (rows.index % 7).astype(str)).to_csv(
        "t.csv", index=False
    )
    nsopt("cv t.csv --label label --group ward --folds 2 --predictions folds.csv")
    assert pd.read_csv("folds.csv")[["id", "group", "truth", "label"]].stack().str[0].eq("'").all()


def test_outputs_are_replaced_together_or_not_at_all(nsopt, rows, monkeypatch):
    line = "cv rows.csv --folds 2 -o a.json --predictions b.csv --plot c.png --pr-plot d.svg"
    nsopt(line)
    assert "(AP " in Path("d.svg").read_text() and Path("c.png").read_bytes()[1:4] == b"PNG"
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def full_disk(path, content):
        raise OSError("No space left on device")

    nsopt(f"{line} -p C=0", error="C must be")
    monkeypatch.setattr(report, "draw", lambda *_: b"")
    monkeypatch.setattr(report, "show_report", lambda *_: None)
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    nsopt(f"{line} --seed 1", error="No space left")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_long_run_logs_its_progress(nsopt, rows, monkeypatch):
    monkeypatch.setattr(_output, "_QUIET_SECONDS", 0)
    assert "fold 2/3 done" in nsopt("cv rows.csv --folds 3").err
