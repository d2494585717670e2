"""The positive class on the command line."""

import numpy as np
import pytest


@pytest.fixture
def named(bags):
    """named.csv: the bags with an outlying row are "cancer", which sorts first."""
    return bags.assign(y=np.where(bags.y, "cancer", "normal"))


@pytest.mark.parametrize("model", ["mil", "bag-svm", "auc"])
def test_the_folds_choose_and_the_report_says_so(nsopt, named, model):
    named.to_csv("named.csv", index=False)
    line = f"--bag slide -m {model} --folds 3 --json"
    summary, numbered = (nsopt(f"cv {name}.csv {line}").json for name in ("named", "bags"))
    assert (summary["positive"], summary["positive_by"]) == ("cancer", "fit")
    assert summary["positive_folds"] == ["cancer"] * 3 and numbered["positive_by"] == "labels"
    for figure in ("accuracy", "auc", "sensitivity"):
        assert summary[figure] == numbered[figure]
    assert (
        "positive class is cancer, chosen from" in nsopt(f"cv named.csv --bag slide -m {model}").out
    )


def test_fit_predict_and_compare_take_it(nsopt, named):
    named.to_csv("named.csv", index=False)
    assert (
        "cancer, chosen from the training data"
        in nsopt("fit named.csv --bag slide -m mil -o m").out
    )
    plain, turned = (
        nsopt(f"predict m named.csv {flag}").rows for flag in ("", "--positive cancer")
    )
    assert all((float(row["score"]) > 0) == (row["label"] == "normal") for row in plain)
    assert all((float(row["score"]) > 0) == (row["label"] == "cancer") for row in turned)
    forced = nsopt(
        "fit named.csv --bag slide -m mil --positive normal --average 2 -o m --json"
    ).json
    assert (forced["positive"], forced["positive_by"]) == ("normal", "parameter")
    nsopt("compare named.csv --bag slide -m mil --positive cancer --methods dca")
    compared = nsopt("compare named.csv --bag slide -m mil --grid C=1,2 --methods dca")
    assert "the positive class is cancer, chosen from" in compared.out
    nsopt(
        "fit named.csv --bag slide --positive benign -o m", error="the classes are cancer, normal"
    )


def test_a_clearly_rarer_class_is_the_one_that_is_reported_on(nsopt, rows):
    few = rows[(rows.label == "fine") | (rows.index < 20)]
    few.replace("sick", "cancer").to_csv("few.csv", index=False)
    summary = nsopt("cv few.csv -m svm --folds 2 --json").json
    assert (summary["positive"], summary["positive_by"]) == ("cancer", "rarity")
