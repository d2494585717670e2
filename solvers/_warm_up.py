"""Compile, or load, every kernel at once.

So after the first solve on a machine no later one compiles anything, whichever method it uses.
The bundle method's kernels and DCA's take about equally long. numba compiles on one thread, so a
second process fills the cache with the former while this one compiles the latter.
"""

import contextlib
import functools
import os
import subprocess
import sys
from collections.abc import Iterator

from nsopt._jit import is_cached, on_first_compile
from nsopt.dc import DCFunction, Variable, norm, pos, sum, sum_squares
from nsopt.solvers._bundle import ProximalBundle
from nsopt.solvers._bundle_step import run_tape
from nsopt.solvers._dca import DCA
from nsopt.solvers._monitor import Monitor
from nsopt.solvers._problem import Problem


@functools.cache
def warm_up() -> None:
    """Solve a tiny problem in each way."""
    with _bundle_compiling_alongside():
        for name in ("coordinate", "newton", "active_set"):
            DCA(subsolver=name).solve(_tiny_problem(), Monitor(max_iter=10))
    _warm_up_bundle()


def _warm_up_bundle() -> None:
    problem = _tiny_problem()
    for convex in (problem, Problem(DCFunction(problem.function.f1), problem.start)):
        ProximalBundle().solve(convex, Monitor(max_iter=10))


def _tiny_problem() -> Problem:
    x = Variable(2)
    return Problem(sum_squares(x[0]) + sum(pos(1 - x)) + norm(x, 1) / 2, [2.0, 3.0])


@contextlib.contextmanager
def _bundle_compiling_alongside() -> Iterator[None]:
    """If the block compiles anything, start that process. Should it fail, nothing is lost."""
    started: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        if is_cached(run_tape) and (os.cpu_count() or 1) > 1 and not hasattr(sys, "frozen"):
            code = f"import sys; sys.path = {list(map(str, sys.path))!r}; import {__name__} as m"
            command = [sys.executable, "-c", f"{code}; m._warm_up_bundle()"]
            silent = subprocess.DEVNULL
            with contextlib.suppress(OSError):
                started.append(
                    subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent)
                )

    try:
        with on_first_compile(start):
            yield
        for process in started:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(60)
    finally:
        for process in started:
            process.kill()
            process.wait()
