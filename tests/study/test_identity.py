"""A checkpoint resumes with the same code and settings, and with no others."""

import importlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import nsopt as ns
from nsopt.problems import academic, constrained, mil
from nsopt.study import compare
from nsopt.study.identity import Fingerprint

IMPORTS = """
import dataclasses, enum, functools, logging, threading, types
import numba, numpy as np, pandas as pd, scipy.sparse
"""

# Each defines `method`, and ? stands for a setting.
SOURCES = [
    "S = ?\ndef method(): return S",
    "S = ?\ndef method(): return [lambda: S for _ in 'a']",
    "S = ?\ndef method(): return globals()['S']",
    "def helper(): return ?\ndef middle(): return helper(), middle\ndef method(): return middle()",
    "def helper(a=?): pass\ndef method(): return helper()",
    "def method(*, a=?): pass",
    "def make(a): return lambda: a\nmethod = make(?)",
    "def method(): return method.size\nmethod.size = ?",
    "method = functools.partial(max, ?)",
    "@functools.cache\ndef helper(): return ?\ndef method(): return helper()",
    "S = ?\n@numba.njit\ndef helper(): return S\ndef method(): return helper()",
    "@np.errstate(all='ignore')\ndef method(): return ?",
    "method = np.vectorize(lambda x: ?)",
    "method = np.frompyfunc(lambda x: ?, 1, 1)",
    "S = {'a': [{'b', 'c', 'd', (?, 'e')}]}\ndef method(): return S",
    "def a(): return ?\ndef b(): return c\nc = 0\nS = {a, b}\ndef method(): return S",
    "S = types.SimpleNamespace(a=?)\ndef method(): return S.a",
    "S = np.zeros(5000); S[2500] = ? * 1e-300\ndef method(): return S",
    "S = pd.DataFrame({'a': [?], 'b': 'text'})\ndef method(): return S",
    "S = scipy.sparse.csr_array([[0, ?]])\ndef method(): return S",
    "S = np.random.default_rng(?).normal\nfrom random import random\nmethod = lambda: (S, random)",
    "S = (k * ? for k in range(9))\ndef method(): return next(S)",
    "S = [?]\ndef method(): S.append(S[0])",
    "S = ?\nfor _ in range(5000): S = [S]\ndef method(): return S",
    "S = threading.Lock(), logging.getLogger('a'), object(), ?\ndef method(): return S",
    "class E(enum.Enum):\n a = ?\ndef method(): return E.a",
    "class A:\n def __init__(self): self.a = ?\ndef method(): return A()",
    "class A:\n steps = (1, [?])\nclass B(A): pass\nmethod = B()",
    "class A:\n _step_ = ?\nmethod = A()",
    "class A:\n @property\n def a(self): return ?\nmethod = A()",
    "class A:\n @staticmethod\n def a(): return ?\nmethod = A()",
    "class A:\n @classmethod\n def a(cls): return S\nS = ?\nmethod = A.a",
    "class A:\n __slots__ = 'a',\nmethod = A()\nmethod.a = ?",
    "@dataclasses.dataclass\nclass A:\n a: int = ?\ndef method(): return A()",
    "import nsopt as ns\nclass A(ns.DCA):\n size = ?\nmethod = A()",
    "import nsopt as ns\nmethod = ns.DCA(proximal=?)",
    "import nsopt as ns\nmethod = ns.minimize(abs(ns.Variable()), [?], max_iter=0)",
    "import nsopt as ns\nmethod = ns.study.SciPySolver('Powell', direc=[[?]])",
    "import nsopt as ns\nmethod = ns.Problem(ns.pos(ns.Variable() - 1e6 * ?))",
    "import nsopt as ns\nx = ns.Variable(1)\nmethod = ns.Problem(ns.convex(lambda t: (?, t), x))",
    "import nsopt as ns\nx = ns.Variable()\nmethod = ns.Problem(x, constraints=abs(x) <= ?)",
]


def parts_of(source, setting, before=""):
    exec(IMPORTS + before + source.replace("?", str(setting)), namespace := {"__name__": "mine"})
    return Fingerprint(namespace["method"]).parts


@pytest.mark.parametrize("source", SOURCES, ids=range(len(SOURCES)))
def test_a_setting_counts_wherever_it_is_and_other_lines_do_not(source):
    first = parts_of(source, 1)
    assert first == parts_of(source, 1, before="unused = 3  # a comment\n") != parts_of(source, 2)


def test_another_process_agrees():
    script = (
        "import json, runpy, sys; found = runpy.run_path(sys.argv[1]);"
        "print(json.dumps([found['parts_of'](source, 1) for source in found['SOURCES']]))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    there = subprocess.check_output([sys.executable, "-c", script, __file__], env=environment)
    assert json.loads(there) == [parts_of(source, 1) for source in SOURCES]


@pytest.mark.parametrize(
    "make",
    [
        lambda: academic.instance(10, 5),
        lambda: constrained.instance("path", 4),
        lambda: mil.problem(np.eye(6), np.array([1, -1, 1]), np.arange(6) // 2),
    ],
)
def test_solving_a_problem_or_making_it_again_does_not_change_it(make):
    compare(solved := make(), max_iter=3, stationarity=True)
    assert Fingerprint(solved).parts == Fingerprint(make()).parts


def test_a_checkpoint_after_a_setting_changed(tmp_path):
    code = "def method(problem, x):\n    return x - STEP * problem.function.evaluate(x)[2]"
    exec(code, settings := {"STEP": 0.1, "__name__": "mine"})

    def table():
        return compare(academic.instance(1), settings["method"], checkpoint=tmp_path / "s").table

    first, settings["STEP"] = table(), 0.001
    with pytest.raises(ValueError, match="the method 'method' used another STEP"):
        table()
    settings["STEP"] = 0.1
    assert table() == first


@pytest.mark.parametrize(
    "use", ["import my_steps\ndef method():", "def method():\n import my_steps"]
)
def test_a_users_module_is_looked_into(use, tmp_path, monkeypatch):
    (tmp_path / "my_steps.py").write_text("SIZE = 1\ndef step():\n    return SIZE")
    monkeypatch.syspath_prepend(tmp_path)
    first = parts_of(source := f"{use}\n return my_steps.step()", 0)
    assert parts_of(source, 0) == first
    importlib.import_module("my_steps").SIZE = 2
    assert parts_of(source, 0) != first
    del sys.modules["my_steps"]


def test_what_the_runs_themselves_change_is_no_other_setting(tmp_path):
    state = {"calls": 0, "shift": 0}

    def oracle(x):
        state["calls"] += 1
        return x @ x, 2 * x

    def table():
        problem = ns.Problem(oracle, [1.0])
        return compare(problem, "bundle", checkpoint=tmp_path / "s").table

    assert table() == table() == table()
    state["shift"] = 1
    with pytest.raises(ValueError, match="the problem 'problem' had other"):
        table()


def test_a_change_to_nsopts_own_source_counts(tmp_path, monkeypatch):
    from nsopt.study.identity import _code

    assert any((folder / "_minimize.py").exists() for folder in _code._OWN)
    monkeypatch.setattr(_code, "_OWN", {tmp_path})
    monkeypatch.setattr(_code, "_source_digest", _code._source_digest.__wrapped__)
    compare(academic.instance(1), "bundle", checkpoint=tmp_path / "s")
    (tmp_path / "_new.py").write_text("changed = True")
    with pytest.raises(ValueError, match=r"nsopt was \S+, and is now"):
        compare(academic.instance(1), "bundle", checkpoint=tmp_path / "s")
