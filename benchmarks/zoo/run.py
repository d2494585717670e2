"""Time nsopt beside each model's peer: CVXPY with Clarabel on the convex models, and otherwise a
specialist or a short loop.

Times are CPU seconds on one thread, with those of child processes, and include building the model.
A run of nsopt has the default method, tol=1e-4 and 20 s. It counts if it is a success, is feasible,
and ends within 0.1% of the peer's objective on a convex model, or at most 1% above it on another.
One that does not count is marked with ! and charged the 20 s.
"""

import argparse
import importlib
import multiprocessing
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import samples
from threadpoolctl import threadpool_limits

import nsopt as ns

LIMIT = 20  # A run of nsopt gets so many seconds.
FLOOR = 0.005  # A run that takes fewer seconds than these counts as taking these.
SETS = "further_models", "set_aside", "batch_1", "batch_2", "batch_3", "batch_4", "unseen"


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(call):
    """The value, and the least time of up to five calls."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            began = cpu_seconds()
            value = call()
            times.append(cpu_seconds() - began)
    return value, min(times)


def solver(limit):
    return lambda *model, **options: ns.minimize(*model, tol=1e-4, time_limit=limit, **options)


def beside_cvxpy(model):
    import cvxpy as cp

    def ours(solve):
        f, constraints = model(ns)
        return solve(f, constraints=constraints)

    def peer():
        f, constraints = model(cp)
        problem = cp.Problem(cp.Minimize(f), constraints)
        return problem.solve("CLARABEL", max_threads=1, tol_gap_rel=1e-4, tol_feas=1e-6)

    return ours, peer


def run_peer(model, is_convex):
    """`ours`, and the peer's objective, seconds and point. It need not give a point."""
    ours, peer = beside_cvxpy(model) if is_convex else model()
    answer, seconds = timed(peer)
    goal, *point = answer if isinstance(answer, tuple) else (answer,)
    return ours, goal, seconds, point


def ratio(model, is_convex):
    """Print a row, and return nsopt's time over the peer's."""
    ours, goal, theirs, _ = run_peer(model, is_convex)
    try:
        ours(solver(1))  # This compiles what the model needs.
        result, seconds = timed(lambda: ours(solver(LIMIT)))
        is_low = result.fun <= goal + (1e-3 if is_convex else 1e-2) * abs(goal)
        counts = result.success and result.violation < 1e-5 and is_low
        outcome = f"{seconds:8.3f} s  f = {result.fun:<11.6g} {result.status} ({result.subsolver})"
    except Exception as error:
        counts, outcome = False, repr(error)[:90]
    value = max(seconds if counts else LIMIT, FLOOR) / max(theirs, FLOOR)
    head = f"{model.__name__:26} {value:8.2f}x{' ' if counts else '!'}"
    print(f"{head} peer {theirs:7.3f} s  f = {goal:<11.6g} nsopt {outcome}", flush=True)
    return value


def check(model, is_convex):
    """Run the peer, and build the problem without solving it. The two must be the same model."""
    ours, goal, seconds, point = run_peer(model, is_convex)
    problem = ours(ns.Problem)
    print(f"{model.__name__:26} peer {seconds:7.3f} s  f = {goal:<11.6g}", flush=True)
    if not np.isfinite(goal) or (is_convex and not problem.is_convex):
        raise ValueError(f"{model.__name__} has no minimum, or is not convex")
    if point:
        x = problem.with_start(dict(zip(problem.variables, point, strict=True))).start
        if not np.isclose(problem.function(x), goal, rtol=1e-6) or problem.violation(x) > 1e-6:
            raise ValueError(f"{model.__name__} and its peer disagree at the peer's point")


def apart(measure, model, is_convex):
    """Measure in a process of its own, so that one model cannot spoil the next."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(measure, [model, is_convex]).get(8 * LIMIT)
        except multiprocessing.TimeoutError:
            print(f"{model.__name__:26} crashed or hung", flush=True)
            return np.inf


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data folder (docs/benchmarks.md)")
    parser.add_argument("models", nargs="*", help="the models to run; all by default")
    parser.add_argument("--set", choices=SETS, help="run these models in place of the zoo's")
    parser.add_argument("--check", action="store_true", help="run the peers, and only build ours")
    options = parser.parse_intermixed_args()
    if not (options.data / "supervised").is_dir():
        parser.error(f"{options.data} is no data folder: it has no folder named supervised")
    samples.FOLDER = options.data
    if options.set:
        module = importlib.import_module(options.set)
        groups = {"convex": module.CONVEX, "other": module.OTHERS}
    else:
        modules = {"convex": "convex_models", "other": "specialist_models"}
        groups = {kind: importlib.import_module(name).MODELS for kind, name in modules.items()}
    if unknown := set(options.models) - {m.__name__ for group in groups.values() for m in group}:
        parser.error(f"there is no model named {', '.join(sorted(unknown))}")
    for kind, models in groups.items():
        chosen = [m for m in models if not options.models or m.__name__ in options.models]
        values = [apart(check if options.check else ratio, m, kind == "convex") for m in chosen]
        if values and not options.check:
            mean = np.exp(np.log(values).mean())
            print(f"{kind} models: geometric mean {mean:.2f}, worst {max(values):.2f}")


if __name__ == "__main__":
    main()
