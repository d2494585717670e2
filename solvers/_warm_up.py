"""Compile, or load, every kernel at once."""

import functools

import numpy as np

from nsopt.dc import Variable, norm, pos, sum, sum_squares
from nsopt.solvers._bundle import ProximalBundle
from nsopt.solvers._bundle_step import advance, propose, resize, update
from nsopt.solvers._dca import DCA
from nsopt.solvers._descent import Descent
from nsopt.solvers._monitor import Monitor
from nsopt.solvers._problem import Problem


@functools.cache
def warm_up() -> None:
    """Solve a tiny problem in each way, before any clock starts.

    So compiling never counts against a time limit, and after the first solve on a machine no
    later one compiles anything, whichever method it uses.
    """
    x = Variable(2)
    problem = Problem(sum_squares(x[0]) + sum(pos(1 - x)) + norm(x, 1) / 2, [2.0, 3.0])
    solvers = [DCA(subsolver=name) for name in ("coordinate", "newton", "active_set")]
    for solver in (*solvers, ProximalBundle()):
        solver.solve(problem, Monitor(max_iter=10))
    at = problem.function.evaluate(problem.start)
    bundle = Descent(problem.function, problem.start, at, problem._polyhedron, 1e-6).bundle
    resize(bundle, 1.0)
    advance(bundle)
    propose(bundle)
    update(bundle, *problem.function.evaluate(np.array(bundle.trial)))
