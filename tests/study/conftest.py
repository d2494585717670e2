import os
import runpy
import signal
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import nsopt as ns
from nsopt.problems import academic
from nsopt.study import compare


@pytest.fixture(scope="session")
def example():
    return Path(__file__).parents[2] / "examples" / "subgradient_method.py"


@pytest.fixture(scope="session")
def subgradient(example):
    """The example's solver class."""
    return runpy.run_path(str(example))["Subgradient"]


@pytest.fixture(scope="session")
def problems():
    x = ns.Variable(2)
    boxed = ns.Problem(ns.norm(x - [3, -2], 1) - ns.norm(x) / 2, bounds=[(-1, 1)] * 2, name="box")
    return [academic.instance(1), academic.instance(10, 5), boxed]


@pytest.fixture(scope="session")
def values():
    """All that a study found, times aside."""

    def of(study):
        series = [(key, h.fun.tolist(), h.nfev.tolist()) for key, h in study.histories.items()]
        points = [run.result.x.tolist() for run in study.runs if run.result is not None]
        return [row | {"time": None} for row in study.table], series, points

    return of


@pytest.fixture(scope="session")
def scripted():
    """A study of f(x) = x from 100, with f* = 0, in which each method follows a script.

    With accuracy 0.01, the evaluations to solve the problems of 1, 2, 3 and 4 variables are
    a: 2, 6, 4, never; b: 4, 3, raises, never. By Moré and Wild's test, a solves the last in 2.
    """

    @dataclass
    class Script:
        courses: dict

        def solve(self, problem, monitor):
            for f in self.courses[problem.size]:
                monitor.record(np.full(problem.size, f), f)
            return monitor.result("critical")

    a = Script({1: [100, 0, 0], 2: [100, 9, 8, 7, 6, 0], 3: [100, 5, 7, 0.01], 4: [100, 0.5]})
    b = Script({1: [100, 3, 2, 0], 2: [100, 50, 0], 4: [100, 20]})
    problems = {f"p{n}": ns.Problem(ns.Variable(n)[0], [100] * n, best=0) for n in range(1, 5)}
    return compare(problems, {"a": a, "b": b})


@pytest.fixture
def ctrl_c(tmp_path):
    """A block that gets Ctrl-C once its `spin` is at work, and after which none may be."""
    if not hasattr(signal, "pthread_kill"):
        pytest.skip("needs signals")
    log = str(tmp_path / "beats")

    def spin():
        while True:
            with open(log, "a") as file:
                file.write(".")
            time.sleep(0.005)

    def press():
        while not os.path.exists(log):
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    class Block:
        def __enter__(self):
            threading.Thread(target=press, daemon=True).start()

        def __exit__(self, kind, *_):
            if kind not in (None, KeyboardInterrupt):
                return False
            beats = os.path.getsize(log)
            time.sleep(0.1)
            assert kind is KeyboardInterrupt and os.path.getsize(log) == beats
            return True

    (block := Block()).spin = spin
    return block
