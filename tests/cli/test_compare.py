from pathlib import Path

import pytest
from sklearn.preprocessing import scale

from nsopt.learn import SVMClassifier
from nsopt.study import Study

EXAMPLE = Path(__file__).parents[2] / "examples" / "subgradient_method.py"


def test_academic_problems_give_a_table_a_report_and_exports(nsopt, tmp_path):
    line = "compare academic --problems 6 --starts 2 --checkpoint c --json"
    table = nsopt(f"{line} --report r.html -o s.json -o s.csv").json["table"]
    assert [row["fun"] for row in table[:2]] == pytest.approx([-2.5, -2.5], abs=1e-5)
    assert Study.from_json("s.json").table == table == nsopt(line).json["table"]
    assert "academic 6, n=2" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert len((tmp_path / "s.csv").read_text().splitlines()) == 5
    nsopt(f"{line} --seed 1", error="another study")


def test_a_model_on_a_file_gives_a_problem_for_each_value(nsopt, rows):
    table = nsopt("compare rows.csv -m svm --grid C=0.1,10 --methods dca-cvxopt --json").json[
        "table"
    ]
    X = scale(rows[["age", "dose"]])
    for row, C in zip(table, [0.1, 10], strict=True):
        fitted = SVMClassifier(C=C, tol=1e-8).fit(X, rows.label)
        assert row["problem"] == f"svm, C={C}"
        assert row["fun"] == pytest.approx(fitted.result_.fun, rel=1e-6)


def test_three_classes_give_three_problems(nsopt, rows):
    rows.assign(label=["a", "b", "c"] * 20).to_csv("three.csv", index=False)
    table = nsopt("compare three.csv --methods dca --json").json["table"]
    assert [row["problem"] for row in table] == [f"svm, class {label}" for label in "abc"]


def test_a_users_solver_joins_from_a_file(nsopt, bags, tmp_path):
    (tmp_path / "own.py").write_text(EXAMPLE.read_text(encoding="utf-8"), encoding="utf-8")
    out = nsopt(
        "compare bags.csv --bag slide -m mil --methods dca,own.py:Subgradient --max-iter 50"
    ).out
    assert "MILClassifier" in out and "own.py:Subgradient" in out and "max_iter" in out


def test_the_other_sets_take_names_sizes_and_rivals(nsopt, tmp_path):
    (tmp_path / "own.py").write_text("def origin(problem, x0):\n    return 0 * x0\n")
    line = "large --problems maxq,Brown-2 --size 3,4 --methods scipy:powell,own.py:origin"
    table = nsopt(f"compare {line} --max-evaluations 9 --stationarity --json -o t.tex").json[
        "table"
    ]
    assert [row["size"] for row in table] == [3, 3, 4, 4] * 2
    assert [(row["nfev"], row["clarke"]) for row in table[:2]] == [(9, False), (2, True)]
    assert r"brown\_2, n=4" in (tmp_path / "t.tex").read_text()
    out = nsopt("compare constrained --problems path --size 5 --methods auto").out
    assert "path, size=5" in out and "Saw structure" in out


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("academic --methods newton", "unknown method"),
        ("academic --methods scipy:newton", "unknown SciPy method"),
        ("large --problems 3", "choose from 'maxq'"),
        ("large --max-size 5", "take --size"),
        ("academic --size 5", "their own sizes"),
        ("academic --problems 17", "no academic problem"),
        ("academic --model svm", "--model is for a data file"),
        ("academic --max-size 1", "raise --max-size"),
        ("academic --report nowhere/r.html", "does not exist"),
        ("academic -o s.txt", ".csv or .json"),
        ("academic -o s.json --checkpoint s.json", "two outputs"),
        ("rows.csv -o rows.csv", "overwrite an input"),
        ("rows.csv --model auc", "no DC problem"),
    ],
)
def test_mistakes_are_named_before_any_run(nsopt, rows, line, error):
    nsopt(f"compare {line}", error=error)


def test_a_method_from_a_file_that_kills_its_process_fails_alone(nsopt, tmp_path):
    (file := tmp_path / "mine.py").write_text("import os\ndef dies(problem, x0):\n    os._exit(9)")
    output = tmp_path / "study.json"
    nsopt(f"compare academic --problems 1 --methods {file}:dies,bundle -o {output}")
    table = Study.from_json(output).table
    assert table[0]["message"].startswith("Died") and table[1]["fun"] == pytest.approx(2)
