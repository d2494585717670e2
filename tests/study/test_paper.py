"""What goes into a paper: the table in LaTeX, plots in grey, and the named test sets."""

import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from classical_problems._scalable import scalable
from matplotlib.figure import Figure

import nsopt as ns
from nsopt.problems import constrained, large
from nsopt.study import compare, plot_convergence, plot_performance_profile

NAME = "[50%] a_b & {c} #1 $x^2$ ~ \\end <λ≥Ω> ∂ϵ′Αο⁻⁴ -- é\n*"


def cells_of(table):
    lines = table.splitlines()
    assert lines[0].startswith(r"\begin{tabular}") and lines[-1] == r"\end{tabular}"
    return [re.split(r"(?<!\\)&", line[:-2]) for line in lines if line.endswith(r"\\")]


def test_the_best_entries_are_bold(scripted):
    rows = cells_of(scripted.to_latex(["fun", "nfev"], accuracy=0.01))[2:]
    bold = [[k for k, cell in enumerate(row[2:]) if "textbf" in cell] for row in rows]
    assert bold == [[0, 2], [0, 2], [0], [0]]
    assert [cell.strip() for cell in rows[2][4:]] == ["--", "--"] and "dagger" in rows[0][3]
    x = ns.Variable()

    def after(count, end):
        return lambda problem, z: [problem.function(z) for _ in range(count)] and [end]

    study = compare(ns.Problem(abs(x), [1]), [after(5, 0), after(3, 0), after(1, 1)])
    row = cells_of(study.to_latex("nfev"))[2]
    assert ["textbf" in cell for cell in row[2:]] == [False, True, False]
    with pytest.raises(ValueError, match="unknown column"):
        study.to_latex(["speed"])


@pytest.fixture(scope="module")
def table():
    return compare({NAME: abs(ns.Variable() - 1) + 1e-9}, {NAME: "bundle", "*": "dca"}).to_latex()


def test_names_are_escaped(table):
    assert [len(row) for row in cells_of(table)] == [4, 8, 8]
    bare = re.sub(r"\\[&%$#_{}]", "", table)
    assert bare.count("{") == bare.count("}") and bare.count("$") % 2 == 0
    assert not re.search(r"[%#~_<>^λ]", re.sub(r"\$.*?\$", "", bare)) and bare.count(r"\end") == 1


def test_names_stay_text_in_a_table(tmp_path):
    names = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "＝a"]
    study = compare(dict.fromkeys(names, abs(ns.Variable()) - 1), {"=m\x1b[2J": "bundle"})
    study.to_csv(tmp_path / "runs.csv")
    with (tmp_path / "runs.csv").open(encoding="utf-8", newline="") as file:
        rows = [(row["problem"], row["method"][:3], row["fun"]) for row in csv.DictReader(file)]
    assert rows == [(f"'{name}", "'=m", "-1.0") for name in names]
    assert "\x1b" not in str(study)


def test_only_names_that_look_like_values_are_marked_as_text(tmp_path):
    values = ["+1", "-5", "007", "1e5", "1.5E-3", ".5", " 12 ", "1,000", "5%", "$5", "1/2", "TRUE"]
    ordinary = ["academic 1, n=2", "e5", "1e", "2d", "C=0.1", "l1-svm", 'a "b"', "true-ish", "λ"]
    study = compare(dict.fromkeys(values + ordinary, abs(ns.Variable()) - 1), {"1": "bundle"})
    study.to_csv(path := tmp_path / "runs.csv")
    expected = [f"'{name}" for name in values] + ordinary
    with path.open(encoding="utf-8", newline="") as file:
        assert [row["problem"] for row in csv.DictReader(file)] == expected
    frame = pd.read_csv(path)
    assert frame["problem"].tolist() == expected
    assert set(frame["method"]) == {"'1"} and set(frame["fun"]) == {-1.0}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_table_compiles(table, tmp_path):
    document = rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}"
    (tmp_path / "t.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("plot", [plot_performance_profile, plot_convergence])
def test_twelve_curves_differ_without_colour_and_save_as_pdf(plot):
    study = compare(ns.Problem(abs(ns.Variable()), [1]), [lambda problem, z: 0 * z] * 12)
    ax, file = plot(study, ax=Figure().subplots()), io.BytesIO()
    curves = ax.get_legend_handles_labels()[0]
    assert len({(line.get_linestyle(), line.get_marker()) for line in curves}) == 12
    ax.figure.savefig(file, format="pdf")
    assert file.getvalue().startswith(b"%PDF")


@pytest.mark.parametrize("n", [2, 7])
def test_the_large_problems_are_the_formulas_in_numpy(n):
    z = np.random.default_rng(0).normal(size=n)
    for problem, (_, oracle, start, best) in zip(large.instances(n), scalable(n), strict=True):
        at = problem.function.evaluate(z)
        np.testing.assert_allclose(np.r_[at.f, at.g1 - at.g2], np.r_[oracle(z)], atol=1e-12)
        assert problem.start.tolist() == start.tolist()
        assert problem.best == (None if np.isnan(best) else pytest.approx(best))


def test_the_constrained_problems_have_their_sizes_and_the_path_its_length():
    assert [problem.size for problem in constrained.instances()] == [100, 103, 1200]
    result = ns.minimize(constrained.instance("path", 12))
    steps = np.linalg.norm(np.diff(result.x[:-1].reshape(-1, 2), axis=0), axis=1)
    assert 200**0.5 < steps.sum() <= result.fun + 1e-5 < 17
