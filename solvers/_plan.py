"""The plan: which stages a problem gets, in which order, and why. Every routing rule stands here.

A rule reads the problem's structure, and the options that concern it. Costs are rough counts of
multiplications and read no clock, so a plan is the same on every machine that has the memory.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nsopt.dc import (
    TIES,
    BareFunction,
    DCFunction,
    Graph,
    Majorant,
    cusps,
    graph_of,
    has_an_oracle,
    has_split,
    reads_an_oracle,
    restricted,
)
from nsopt.dc.graph import Form, has_loose_split, nodes_of, outer_terms
from nsopt.dc.primitives import INTERPRETED
from nsopt.dc.tape import DENSE, FIRST, LAST, LINEAR, MAXIMUM, OP, SQUARE, Compiled
from nsopt.solvers import reductions
from nsopt.solvers._driver import Plan, Step, When, drive
from nsopt.solvers._methods import AUTO, DCA, Given, Global, Method, ProximalBundle, as_method
from nsopt.solvers.core import (
    FEW_VARIABLES,
    MANY_VARIABLES,
    Context,
    Polyhedron,
    Problem,
    Result,
    Sharded,
    ShardedMajorant,
    Solver,
    has_open_shards,
)
from nsopt.solvers.core.feasible import pieces_of
from nsopt.solvers.methods.bundle import BundleSteps, NoSplit, refit_after, run_cost
from nsopt.solvers.methods.dca import DCASteps, Majorants, Variant
from nsopt.solvers.methods.exact import FirstIncumbent, GlobalSearch, MixedIntegerProgram, is_linear
from nsopt.solvers.methods.forward_backward import (
    Bound,
    ForwardBackward,
    Splitting,
    has_sharp_kinks,
    splitting_of,
)
from nsopt.solvers.methods.quasi_newton import (
    MOST_DENSE,
    LimitedBundle,
    OverKinks,
    has_clear_columns,
)
from nsopt.solvers.subsolvers import (
    SUBSOLVERS,
    Bundle,
    Composite,
    Conic,
    FromSolver,
    Piecewise,
    Subsolver,
    WithMultipliers,
)
from nsopt.solvers.subsolvers.conic import Program, has_conic_form, program_within
from nsopt.solvers.subsolvers.multipliers import Terms, majorant_terms, terms_of

# These are numbers of variables.
_ONLY_SPACE = 3  # Up to here, a global search soon halves a box down to any accuracy.
_SPATIAL = 4  # Up to here, that is more often the quicker way than splitting terms.
_ONLY_TERMS = 10  # From here on, it has no chance.
_TINY = 15  # Up to here, whole penalised descents take less time than a cone program's set-up.
_CHECKED = 200  # Up to here, penalised descents check the end of loose cone programs.
_LARGE_ORACLE = 300  # From here on, a full quasi-Newton metric is dear.
_LARGE_SPLIT = 1000  # From here on, a full bundle no longer holds a cut for each variable.
_SENT = 1000  # Up to here, each shard may send a Hessian, of at most 4 MB, for each Newton step.
_LONG_CHAIN = 500  # From here on, a sparse factorisation beats coordinate descent on a chain.

_FEW_CONSTRAINTS = 4  # So few leave little choice of region, and need no light first weights.
_DEAR = 2000  # With so many entries in its terms, f costs more than a step's Python does.
_ROWS_PER_VARIABLE = 3  # From so many, each kink is slight beside the curvature of all rows.
_TALL = 2000  # From so many maxima, Newton's steps may beat coordinate descent.
_VERY_TALL = 20_000  # From so many, they do.
_VERY_NARROW = 200  # If f is convex, they also do from so many maxima for each variable.
_SQUARES_PER_ROW = 40  # Both need a maximum for so many entries of a Hessian.
_TRIAL = 0.3  # A method that may turn out slow can first spend this share of its rival's cost.
_SHORT_ROWS = 4  # Rows form a chain or a grid if they have at most so many entries in the mean.
_ROUNDS = 10  # DCA takes about so many rounds on a problem that is not convex.
_NEWTON_STEPS = 50  # The method of multipliers takes about so many steps.
_UNBLOCKED = 1e9  # Up to this cost, a cone program takes about as long as its count says.
_BLOCKED_SPEED = 20  # Beyond it, Clarabel works on dense blocks, which are so many times as fast.
_SET_UP = 1000  # Setting up a cone program costs so many multiplications for each coefficient.
_FIRST_STEPS = 100  # So many bundle steps cost about as much as one cone program.
_FULL_STEPS = 200  # So many steps with all cuts solve a large oracle that has few kinks.
_CRAWL = 3000  # Forward–backward steps that need more than so many are slower than a subsolver.
_EASY = 1e7  # A search of so many multiplications takes about as long as HiGHS needs to start.
_ROUGH = 1e-6  # For a finer tol, the end of steps over kinks is also tested in every direction.
_SLOW = 1e-2  # A full metric does better where limited-memory steps gain less than this share of f.


def solve(method: Any, context: Context, n_starts: int = 1, n_jobs: int | None = None) -> Result:
    """A whole run."""
    return drive(context, preparation, partial(whole_run, method, n_starts, n_jobs))


def descend(method: Method, context: Context) -> Result:
    """One descent, from a start that is feasible already."""
    return drive(context, partial(descent, method))


def from_any_start(method: Method, context: Context, is_restart: bool = False) -> Result:
    """One descent, with its preparation."""
    return drive(context, preparation, partial(descent, method, is_restart=is_restart))


def _restart(method: Any, context: Context) -> Result:
    return from_any_start(as_method(method), context, is_restart=True)


def preparation(context: Context) -> Plan:
    """The steps that move the start. The structure that the others read may depend on it."""
    problem, plan = context.problem, []
    if not problem.polyhedron.is_everything:
        reason = "it must meet the bounds and the linear constraints"
        plan.append(Step("project the start", reason, reductions.FeasibleStart()))
    if nodes := restricted(problem.forms):
        stage = reductions.InsideDomains(partial(descend, AUTO))
        plan.append(Step("move the start inside", f"{nodes[0].text} has a domain", stage))
    if any(form.awaits_signs for form in problem.forms):
        context.monitor.budget.check()  # The time may have run out before the signs were settled.
    return plan


def whole_run(given: Any, n_starts: int, n_jobs: int | None, context: Context) -> Plan:
    """The steps that follow the preparation."""
    if context.result is not None:
        return
    if _is_global(method := as_method(given), context.problem):
        yield from _global(method, context, n_starts, n_jobs)
        return
    yield from descent(method, context)
    if n_starts > 1:
        stage = reductions.Restarts(_restart, given, n_starts, n_jobs)
        yield Step("restarts", f"n_starts is {n_starts}", stage, When.NOT_FINAL)
    if len(context.problem.polyhedron.limit):
        reason = "the result must owe nothing to the tolerance of the linear constraints"
        strict = reductions.StrictRows(partial(descend, method))
        yield Step("check the rows", reason, strict, When.SUCCESS)


def descent(method: Method, context: Context, is_restart: bool = False) -> Plan:
    """The steps of one descent. Constraints go first, and then roots, as each derives problems."""
    problem, graph = context.problem, graph_of(context.problem.function)
    if context.result is not None:
        return []
    if _is_global(method, problem):
        return _global(method, context)
    if problem.nonlinear is not None:
        return _constrained(method, context, is_restart)
    if graph is not None and (roots := cusps(graph, problem.start)):
        stage = reductions.Chords(partial(descend, method), isinstance(method, DCA))
        reason = f"{next(iter(roots)).text} has an infinite slope at 0"
        derived = partial(_derived, method, reductions.first_chords)
        return [Step("chords in place of roots", reason, stage, derived=derived)]
    if isinstance(method, Given):
        return [Step(type(method.solver).__name__, "it was asked for", method)]
    if isinstance(method, ProximalBundle):
        return [*_bundle(method, problem, "it was asked for")]
    if isinstance(method, DCA):
        return [*_dca(method, context)]
    return itertools.chain(_without_a_square(context), _without_ratios(context), _auto(context))


def _is_global(method: Method, problem: Problem) -> bool:
    if len(problem.integers) and type(method) not in (Method, Given, Global):
        whole = next(variable for variable in problem.variables if variable.integer)
        raise ValueError(
            f"{whole} takes whole numbers, which {type(method).__name__} cannot keep to. Leave "
            "method at its default, or make the variable with bounds alone to solve the relaxation."
        )
    return isinstance(method, Global) or (len(problem.integers) > 0 and type(method) is Method)


def _global(
    method: Method, context: Context, n_starts: int = 1, n_jobs: int | None = None
) -> Iterator[Step]:
    """Local runs give the first incumbent. HiGHS's cuts and presolve repay its start on all but the
    easiest linear programs with integers."""
    from joblib import effective_n_jobs

    problem = context.problem
    if reads_an_oracle(problem.function) or any(map(has_an_oracle, problem.forms)):
        raise ValueError(
            "a global search needs bounds on f in a box, and an oracle tells f only at single "
            "points. Write the objective and the constraints with atoms, or use n_starts for a "
            "search that proves nothing."
        )
    local = partial(solve, AUTO)
    first = FirstIncumbent(partial(local, n_starts=n_starts), local)
    yield Step("local runs", "their best point is the first incumbent", first)
    branching = method.branching if isinstance(method, Global) else "auto"
    threads = 1 if n_jobs is None else effective_n_jobs(n_jobs)
    search = GlobalSearch(local, _branchings(branching, problem.size), threads)
    if len(problem.integers) and is_linear(problem):
        if problem.size <= FEW_VARIABLES:
            trial, reason = replace(search, trial=_EASY), "it soon proves an easy case"
            yield Step("branch-and-bound", reason, trial, does_the_work=True)
        reason = "the problem is a linear program with integers, and nsopt checks the answer"
        yield Step("HiGHS", reason, MixedIntegerProgram(local), does_the_work=True)
    reason = "convex relaxations bound f on ever smaller parts, until none can beat the incumbent"
    yield Step("branch-and-bound", reason, search, does_the_work=True)


def _branchings(given: str, size: int) -> tuple[str, ...]:
    """Those among which the search chooses by measuring, the likelier one first."""
    if given != "auto":
        return (given,)
    if not _ONLY_SPACE < size < _ONLY_TERMS:
        return ("space",) if size <= _ONLY_SPACE else ("terms",)
    return ("space", "terms") if size <= _SPATIAL else ("terms", "space")


def _without_a_square(context: Context) -> Iterator[Step]:
    """If the model stays nonconvex, DCA's shorter steps on it as written find lower minima."""
    change = reductions.change_of(context.problem) if context.problem.size > FEW_VARIABLES else None
    if change is not None and change.function.is_convex:
        stage = reductions.WithoutTheSquare(partial(descend, AUTO), change)
        reason = "the square of a sphere's centre is common to all rows, and moves into its radius"
        derived = partial(_derived, AUTO, lambda _: change.function)
        yield Step("change of variables", reason, stage, derived=derived)


def _without_ratios(context: Context) -> Iterator[Step]:
    """Steps on f itself suit a smooth ratio, and the bundle method a small one."""
    problem = context.problem
    if context.result is not None or problem.size <= FEW_VARIABLES or problem.function.is_convex:
        return
    model = reductions.outer_model(problem, context.start)
    if model and ((splitting := splitting_of(problem)) is None or splitting.has_kinks):
        stage = reductions.OuterTangents(partial(descend, AUTO))
        reason = "f combines a few terms with kinks, which these tangents keep as they are"
        derived = partial(_derived, AUTO, lambda _: model)
        yield Step("tangents of a ratio", reason, stage, derived=derived)


def _derived(
    method: Method, derive: Callable[[Context], DCFunction], context: Context
) -> tuple[Context, Plan]:
    inner = context.inner(derive(context), context.start)
    return inner, descent(method, inner)


def _constrained(method: Method, context: Context, is_restart: bool) -> Iterator[Step]:
    """The quick methods take some kinds of constraint. The exact penalty takes any."""
    problem, is_auto = context.problem, type(method) is Method
    if is_auto:
        yield from _forward_backward(context)
    if is_auto and context.result is None and problem.size > _TINY and problem.is_convex:
        yield from _convex_constraints(context)
    if is_auto and context.result is None and problem.size > _TINY and not problem.is_convex:
        yield from _smooth_constraints(context)
    if context.result is None:
        most = _penalised_cost(problem) if is_auto and not problem.is_convex else math.inf
        steps = [*_cone_programs(method, context, is_restart, most)]
        yield from steps or (_without_cone_programs(problem) if is_auto else ())
        yield _penalty(method, problem)


def _penalised_cost(problem: Problem) -> float:
    """The most that a round's cone program may cost, if a penalised descent is not to be quicker.

    Each program holds all the data and begins cold. A descent passes over the kinks, or takes warm
    Newton steps on the few rows that are near one.
    """
    if graph_of(problem.function) is None:
        return math.inf
    cost, is_quick = _newton_cost(_constrained_terms(problem), problem)
    return cost if is_quick or _is_dear(problem) else math.inf


def _constrained_terms(problem: Problem) -> Terms | None:
    graph, constraints = graph_of(problem.function), problem.nonlinear
    assert graph is not None and constraints is not None
    outer = outer_terms(graph.form.expanded)
    read = partial(terms_of, graph.layout, outer, constraints.form)
    return problem.kept("constrained terms", read, constraints, *outer)


def _without_cone_programs(problem: Problem) -> Iterator[Step]:
    """These keep a constraint's structure, which the positive part of its excess would hide."""
    graph, constraints = graph_of(problem.function), problem.nonlinear
    if graph is None or constraints is None or problem.is_convex or problem.size <= _TINY:
        return
    if constraints.convex_entries().all():
        if graph.has_large_products or _has_cusps(graph, problem):
            return
        terms, first = _constrained_terms(problem), problem.majoriser().at(problem.start)
        if terms and _newton_cost(terms, problem)[0] < math.inf and not first.shares_curvature:
            stage = reductions.ConvexConstraints(terms)
            yield Step("multipliers", WithMultipliers.suits, stage, does_the_work=True)
        return
    first_terms = (n for n in constraints.form.nodes if n.primitive and n.argument.is_affine)
    if constraints.form.size == 1 and all(graph.layout.selection(n.argument) for n in first_terms):
        search = reductions.OneMultiplier(partial(descend, AUTO))
        reason = "the one constraint is a budget on a penalty, which can be added to f as it is"
        derived = partial(_derived, AUTO, lambda context: reductions.lagrangian(context.problem))
        yield Step("search for the multiplier", reason, search, derived=derived)


def _has_cusps(graph: Graph, problem: Problem) -> bool:
    return bool(cusps(graph._replace(form=Form.stack(problem.forms)), problem.start))


def _is_tall(maxima: int, problem: Problem) -> bool:
    return maxima >= max(_TALL, problem.size**2 / _SQUARES_PER_ROW)


def _convex_constraints(context: Context) -> Iterator[Step]:
    """They go to the method of multipliers, unless a cone program is cheaper."""
    problem, graph = context.problem, graph_of(context.problem.function)
    if graph is None or problem.nonlinear is None:
        return
    terms = _constrained_terms(problem)
    cost, is_quick = _newton_cost(terms, problem)
    may_be_conic = not is_quick and problem.size > FEW_VARIABLES
    if terms is None or cost == math.inf:
        return
    most = math.inf if may_be_conic and _is_sparse_and_wide(problem) else cost
    rival = _constrained_program(AUTO, context, most) if may_be_conic else None
    if rival is None or rival[1].cost > cost:
        stage = reductions.ConvexConstraints(terms, _trial_before(rival[1]) if rival else math.inf)
        yield Step("multipliers", WithMultipliers.suits, stage, does_the_work=True)


def _smooth_constraints(context: Context) -> Iterator[Step]:
    """DCA's rounds are short on products, squares and curved equalities, and dear on many rows."""
    problem, graph = context.problem, graph_of(context.problem.function)
    if graph is None or graph.parts or problem.nonlinear is None:
        return
    form, box = pieces_of(problem.nonlinear.form.unmarked)[0], problem.polyhedron
    forms = [each for each in problem.forms if not each.is_convex]
    is_steep = any(n.primitive and n.primitive.steepest == math.inf for n in nodes_of(forms))
    pays = is_steep or problem.nonlinear.has_equality or _is_dear(problem)
    if not pays or has_sharp_kinks(form) or _has_cusps(graph, problem):
        return
    relaxed = problem.replace(nonlinear=None)
    if (splitting := splitting_of(relaxed)) is None:
        splitting = splitting_of(relaxed.replace(polyhedron=Polyhedron(box.lower, box.upper)))
        form = Form.stack([form, graph.layout.form.product(box.matrix, 1) - Form(box.limit)])
    if splitting is not None and not splitting.has_kinks:
        is_gentle = form.size > _FEW_CONSTRAINTS and context.floor > -math.inf
        stage = reductions.AugmentedLagrangian(splitting, form, is_gentle)
        reason = "f and the constraints are smooth, so a step takes one gradient"
        yield Step("augmented Lagrangian", reason, stage, does_the_work=True)


def _constrained_program(
    method: Method, context: Context, most: float
) -> tuple[Compiled, Program] | None:
    """The majorants' tape and their cone program, if the method may take one of this cost."""
    problem, graph = context.problem, graph_of(context.problem.function)
    constraints, options = problem.nonlinear, DCA() if type(method) is Method else method
    if graph is None or constraints is None or not isinstance(options, DCA):
        return None
    # A curved equality needs the light first weights of these rounds at any size.
    pays = problem.size > _TINY or constraints.has_equality
    is_conic = options.subsolver == "conic" or (options.subsolver == "auto" and pays)
    if options.majorant != "tight" or options.is_a_variant or options.inner_tol or not is_conic:
        return None
    if _has_cusps(graph, problem):
        return None
    form = Form.stack([constraints.form, graph.form])
    record = partial(Compiled.of, form, graph.layout, majorant=True)
    tape = problem.kept("constrained tape", record, problem.function, constraints)
    soft, budget = ~constraints.convex_entries(), context.monitor.budget
    program = program_within(most, tape, problem, budget, soft) if has_conic_form(tape) else None
    return (tape, program) if program else None


def _cone_programs(
    method: Method, context: Context, is_restart: bool, most: float
) -> Iterator[Step]:
    """DCA takes the constraints into its subproblems, if those may be cone programs."""
    if found := _constrained_program(method, context, most):
        problem, options = context.problem, method if isinstance(method, DCA) else DCA()
        is_loose = Majorant(problem.start, 0.0, found[0]).shares_curvature
        concludes = not (is_loose and problem.size <= _CHECKED)
        stage = reductions.ConePrograms(
            *found, options.proximal, options.boosted, is_restart, concludes
        )
        reason = "the convex constraints go to it as they are, and only the others are penalised"
        yield Step("conic", reason, stage, does_the_work=True)


def _penalty(method: Method, problem: Problem) -> Step:
    def first_penalty(context: Context) -> DCFunction:
        assert problem.nonlinear is not None
        weights = np.ones(problem.nonlinear.form.size)
        return reductions.penalised(problem.function, problem.nonlinear.penalty(weights))

    descents = partial(descend, method), partial(descend, AUTO)
    stage = reductions.PenalisedDescents(*descents, isinstance(method, DCA))
    reason = "it takes nonlinear constraints to any method, and can prove that they conflict"
    return Step("exact penalty", reason, stage, derived=partial(_derived, method, first_penalty))


def _auto(context: Context) -> Iterator[Step]:
    """DCA if its subproblems have structure, and otherwise steps on f itself."""
    problem, graph = context.problem, graph_of(context.problem.function)
    if context.result is not None:
        return
    if has_open_shards(problem.function):
        yield from _on_shards(context, problem.function)
        return
    if graph is None:
        yield from _bundle(ProximalBundle(), problem, "oracles show no structure")
        return
    is_whole = not (graph.parts or problem.function.is_convex)
    if is_whole and graph.has_large_products:
        yield from _forward_backward(context)
        yield from _over_kinks(context)
        reason = "a split or a majorant would spell out each multiplication of a large product"
        yield Step("quasi-newton", reason, NoSplit(), does_the_work=True)
        return
    first = _first_majorant(DCA(), context)
    if not _prefers_dca(problem, first):
        yield from _forward_backward(context)
        yield from _over_kinks(context) if _is_free(problem) else ()
    if context.result is None:
        steps = [*_by_majorants(context, first, is_whole and has_loose_split(graph.form))]
        del first  # DCA frees its first majorant once it has left it.
        yield from steps


def _on_shards(context: Context, f: Sharded) -> Iterator[Step]:
    """Gradients and small Hessians add up over shards, and so these methods need nothing else."""
    problem = context.problem
    yield from _forward_backward(context)
    if context.result is not None:
        return
    first = _first_majorant(DCA(), context) if f.traits.has_majorants else None
    is_deep = first is None or (first.shares_curvature and any(f.each(_has_loose_split)))
    if is_deep and not f.is_convex:
        yield from _over_kinks(context)
        yield from _no_split(ProximalBundle(), problem)
    elif first is not None and (chosen := _specialists(context, first)):
        yield _dca_step(DCA(), problem, (*chosen, Bundle()), first, is_free=True)
    else:
        reason = "no method that needs only gradients or small Hessians suits these shards"
        yield from _bundle(ProximalBundle(), problem, reason)


def _has_loose_split(problem: Problem) -> bool:
    return has_loose_split(problem.forms[0])


def _prefers_dca(problem: Problem, first: Majorant) -> bool:
    """Whether a subsolver that is built for the majorants is quicker than steps on f itself.

    It is if it gives exact zeros, solves hinges exactly, or copes with nearly dependent columns.
    """
    if Composite().accepts(problem, first):
        splitting = (
            suitable_splitting(problem) if first.is_curved and not first.is_reweighted else None
        )
        is_confined = splitting is not None and Bound(problem, splitting).exists
        return not (is_confined or (_is_free(problem) and has_clear_columns(problem)))
    if not Piecewise().accepts(problem, first):
        return False
    assert isinstance(first.base, Compiled)
    is_a_tall_program = SQUARE not in first.base.tape.steps[:, OP] and _maxima(first.base) >= _TALL
    is_slow = is_a_tall_program or (first.is_curved and not first.is_reweighted)
    return not (is_slow and _is_free(problem))


def _is_free(problem: Problem) -> bool:
    """Whether f is large and not convex, and has no constraint and no term with a prox."""
    splitting = None if problem.is_convex else suitable_splitting(problem)
    return splitting is not None and splitting.prox.is_zero


def _by_majorants(context: Context, first: Majorant, is_loose: bool) -> Iterator[Step]:
    problem = context.problem
    chosen = _specialists(context, first) if _suits_dca(problem, first) else []
    if not chosen:
        reason = "the problem is small, or its majorants have no structure to use"
        method = ProximalBundle()
        yield from () if _is_free(problem) else _over_kinks(context)
        yield from _no_split(method, problem) if is_loose else _bundle(method, problem, reason)
        return
    if _gains_by_first_steps(problem, first, chosen[0]):
        reason = "its first steps are cheap, and often find a lower valley than DCA"
        steps = BundleSteps(trial=_FIRST_STEPS, concludes=False)
        yield Step("bundle", reason, steps, does_the_work=True)
    yield _dca_step(DCA(), problem, (*chosen, Bundle()), first, is_free=True)
    if is_loose:
        reason = "the majorants of a deep composition can be too steep for any subsolver"
        yield Step("quasi-newton", reason, NoSplit(), When.UNDECIDED, does_the_work=True)


def suitable_splitting(problem: Problem) -> Splitting | None:
    """f as a term with a prox and the rest, if steps on f itself suit the problem.

    The bundle method solves a small one at once, and often finds a lower valley or a proof.
    """
    graph = graph_of(problem.function)
    if has_open_shards(problem.function):
        return splitting_of(problem)
    if graph is None or graph.parts:
        return None
    if problem.size <= FEW_VARIABLES and not _is_dear(problem):
        return None
    if problem.is_convex and not problem.polyhedron.is_everything and restricted([graph.form]):
        return None  # The prox would stop on bounds at which a slope is infinite.
    splitting = splitting_of(problem)
    return None if splitting is None or cusps(graph, problem.start) else splitting


def _is_dear(problem: Problem) -> bool:
    return sum(node.operand.size for form in problem.forms for node in form.nodes) > _DEAR


def _forward_backward(context: Context) -> Iterator[Step]:
    """These steps hand over if they crawl, unless no subsolver or full metric could do better."""
    problem, graph = context.problem, graph_of(context.problem.function)
    if problem.size <= FEW_VARIABLES and problem.is_convex:
        return  # Newton's steps or the bundle method soon give a proof.
    if (splitting := suitable_splitting(problem)) and not splitting.has_kinks:
        suits_bfgs = problem.size <= MOST_DENSE and splitting.prox.is_zero
        has_a_rival = suits_bfgs or not (graph and graph.has_large_products)
        most = min(refit_after(problem.size), _CRAWL) if has_a_rival else math.inf
        reason = "f is a smooth function plus a term with a prox, so a step takes one gradient"
        yield Step("forward-backward", reason, ForwardBackward(splitting, most), does_the_work=True)


def _over_kinks(context: Context) -> Iterator[Step]:
    problem = context.problem
    if not ((splitting := suitable_splitting(problem)) and splitting.has_kinks):
        return
    reason = "the kinks of f are many and slight, so that its steps pass over them"
    if problem.is_convex and Bound(problem, splitting).exists:
        yield Step("forward-backward", reason, ForwardBackward(splitting, 1), does_the_work=True)
    elif problem.polyhedron.is_everything and not problem.is_convex and _has_many_rows(problem):
        stage = OverKinks(concludes=context.monitor.tol >= _ROUGH)
        yield Step("quasi-newton", reason, stage, does_the_work=True)


def _has_many_rows(problem: Problem) -> bool:
    """With a term or two for each variable, as in a chain, the minimum lies on most kinks."""
    return sum(problem.each(_most_rows)) >= _ROWS_PER_VARIABLE * problem.size


def _most_rows(problem: Problem) -> int:
    return max((node.size for node in nodes_of(problem.forms)), default=0)


def _bundle(method: ProximalBundle, problem: Problem, reason: str) -> Iterator[Step]:
    if not has_split(problem.function):
        yield from _no_split(method, problem)
        return
    steps = BundleSteps(method.qp, method.max_cuts, method.escape)
    if graph_of(problem.function) is None and problem.size >= _LARGE_SPLIT:
        trial = replace(steps, trial=_FULL_STEPS)
        yield Step("bundle", "it soon solves an oracle with few kinks", trial, does_the_work=True)
        yield _limited_memory(problem, slow=0.0)
    yield Step("bundle", reason, steps, does_the_work=True)
    reason = "it takes over if the slopes of f are too small to square"
    yield Step("quasi-newton", reason, NoSplit(method.qp, method.max_cuts), does_the_work=True)


def _no_split(method: ProximalBundle, problem: Problem) -> Iterator[Step]:
    if graph_of(problem.function) is None and problem.size >= _LARGE_ORACLE:
        yield _limited_memory(problem, _SLOW if problem.size <= MOST_DENSE else 0.0)
    reason = "f has no split, or only one whose parts curve far more than it does"
    yield Step("quasi-newton", reason, NoSplit(method.qp, method.max_cuts), does_the_work=True)


def _limited_memory(problem: Problem, slow: float) -> Step:
    reason = "f is an oracle of many variables, and these steps cost only O(n)"
    stage = LimitedBundle(refit_after(problem.size), slow)
    return Step("limited-memory bundle", reason, stage, does_the_work=True)


def _dca(method: DCA, context: Context) -> Iterator[Step]:
    problem, name = context.problem, method.subsolver
    if isinstance(problem.function, BareFunction):
        raise ValueError(
            "DCA needs a split f1 − f2, and a bare oracle has none. Pass DCFunction(f1, f2) or "
            "an expression, or leave method at its default."
        )
    if method.batch_size and graph_of(problem.function) is None:
        raise ValueError("batch_size needs an expression, since an oracle shows no rows")
    if method.is_a_variant:
        options = method.inner_tol, method.extrapolation, method.inertia, method.batch_size
        steps = Variant(partial(_subsolvers, name), method.majorant, method.proximal, *options)
        yield Step("variant of DCA", "it was asked for, and runs while it changes f", steps)
    if context.result is not None:
        return
    first = _first_majorant(method, context)
    chosen = _subsolvers(name, context, first=first)
    if len(chosen) > 1 or method.proximal or method.is_a_variant or not problem.function.is_convex:
        yield _dca_step(method, problem, chosen, first)
        return
    qp = "cvxopt" if name == "cvxopt" else "active_set"
    whole = as_method(name) if isinstance(name, Solver) else ProximalBundle(qp=qp)
    reason = "a convex f is its own majorant, and no subsolver has a use for its structure"
    stage = reductions.OneStep(partial(descend, whole))
    yield Step(
        "one step of DCA",
        reason,
        stage,
        derived=partial(_derived, whole, lambda context: context.problem.function),
    )


def majorants_of(context: Context) -> Majorants:
    """What `Problem.majorant` makes its majorants with. They get the subsolvers of ``DCA()``."""
    return Majorants(context.problem, context.monitor, partial(_subsolvers, "auto"))


def _subsolvers(
    name: str | Solver, context: Context, is_tight: bool = True, first: Majorant | None = None
) -> tuple[Subsolver, ...]:
    """Those that DCA's option names, and lastly one that takes any majorant."""
    problem = context.problem
    first = first or problem.majoriser(is_tight).at(context.start, TIES)
    chosen = _specialists(context, first) if name == "auto" else []
    if isinstance(name, str) and name not in ("auto", "bundle"):
        named = [SUBSOLVERS[name], *[Piecewise()] * (name == "newton")]
        chosen = [each for each in named if each.accepts(problem, first)]
    qp = "cvxopt" if name == "cvxopt" else "active_set"
    return *chosen, FromSolver(name) if isinstance(name, Solver) else Bundle(qp)


def _first_majorant(method: DCA, context: Context) -> Majorant:
    majoriser = context.problem.majoriser(method.majorant == "tight", method.proximal)
    first = majoriser.at(context.start, TIES)
    context.monitor.budget.check()
    return first


def _dca_step(
    method: DCA,
    problem: Problem,
    subsolvers: tuple[Subsolver, ...],
    first: Majorant,
    is_free: bool = False,
) -> Step:
    tight, wants_a_proof = method.majorant == "tight", problem.size <= MANY_VARIABLES
    options = tight, method.proximal, method.boosted, is_free, wants_a_proof, method.inner_tol
    reason = subsolvers[0].suits
    if others := " and then to ".join(each.name for each in subsolvers[1:]):
        reason += f"; what it cannot finish goes to {others}"
    return Step(f"DCA with {subsolvers[0].name}", reason, DCASteps(subsolvers, *options, [first]))


def _specialists(context: Context, majorant: Majorant) -> list[Subsolver]:
    """The subsolvers to try, in order. One that is built for the majorant's form goes first, unless
    it is known to be slow there, and the general ones then compete by their costs."""
    problem, base, conic = context.problem, majorant.base, Conic()
    if isinstance(majorant, ShardedMajorant):
        is_quick = problem.size <= _SENT and WithMultipliers().accepts(problem, majorant)
        return [WithMultipliers()] if is_quick else []
    first = [*itertools.islice(_built_for(problem, majorant), 1)]
    if not isinstance(base, Compiled) or majorant.form is None:
        return first
    last: list[Subsolver] = [conic] if conic.accepts(problem, majorant) else []
    is_constrained = problem.polyhedron.is_large
    rounds = 1 if problem.function.is_convex else _ROUNDS
    is_piecewise = any(isinstance(each, Piecewise) for each in first)
    is_slow = is_piecewise and (is_constrained or _is_a_chain(base) or _is_a_large_program(base))
    if is_piecewise and _is_tall(rows := _maxima(base), problem):
        # Sweeps and pivots slow down as rows get weight, and Newton's steps do not.
        is_narrow = problem.function.is_convex and rows >= _VERY_NARROW * problem.size
        is_sure = is_slow or is_narrow or rows >= _VERY_TALL
        newton, is_quick = _newton_cost(majorant_terms(problem, majorant, keep=is_sure), problem)
        trial = [] if is_sure else [Piecewise(most_work=_TRIAL * newton)]
        if is_quick:
            return [*trial, WithMultipliers(), *first, *last]
    if first and not is_slow:
        return [*first, *last]
    if problem.size <= FEW_VARIABLES and not problem.function.is_convex:
        return []
    # The quickest by its estimate goes first. The bundle method needs no rounds, and is the rival.
    most = math.inf if is_constrained else run_cost(base) / rounds
    newton, is_quick = _newton_cost(majorant_terms(problem, majorant), problem)
    may_be_conic = last and problem.size > FEW_VARIABLES and not (is_quick and newton < most)
    budget = context.monitor.budget
    within = most if may_be_conic and _is_sparse_and_wide(problem) else min(most, newton)
    program = program_within(within, base, problem, budget) if may_be_conic else None
    if program and program.cost <= newton:
        return [conic, *first]
    if program:
        return [WithMultipliers(_trial_before(program, rounds)), conic, *first]
    return [WithMultipliers(), *first, *last] if newton < most else first


def _is_sparse_and_wide(problem: Problem) -> bool:
    """Newton's systems then cost little only while conjugate gradients converge. If they do not, a
    cone program needs the same factorisations, and fewer of them."""
    nodes = nodes_of(problem.forms)
    is_spectral = any(n.primitive and n.primitive.address == INTERPRETED for n in nodes)
    is_dense = any(n.is_array or n.matrix is not None for n in nodes)
    return not (is_spectral or is_dense or _has_many_rows(problem))


def _trial_before(program: Program, rounds: int = 1) -> float:
    return _TRIAL * rounds * min(program.cost, _UNBLOCKED + program.cost / _BLOCKED_SPEED)


def _built_for(problem: Problem, majorant: Majorant) -> Iterator[Subsolver]:
    for name, each in SUBSOLVERS.items():
        is_general = isinstance(each, Conic | Bundle | WithMultipliers)
        is_a_variant = name != each.name  # It forces one of a subsolver's own methods.
        if not (is_general or is_a_variant) and each.accepts(problem, majorant):
            yield each


def _newton_cost(terms: Terms | None, problem: Problem) -> tuple[float, bool]:
    """That of a whole solve, and whether it is less than merely setting up a cone program."""
    step, entries = (math.inf, 0.0) if terms is None else terms.step_cost(problem.polyhedron)
    return _NEWTON_STEPS * step, _NEWTON_STEPS * step < _SET_UP * entries


def _maxima(compiled: Compiled) -> int:
    steps = compiled.tape.steps
    return int((steps[:, LAST] - steps[:, FIRST])[steps[:, OP] == MAXIMUM].sum())


def _is_a_large_program(compiled: Compiled) -> bool:
    """With no squares, the piecewise subsolver can only pivot, and many maxima take many pivots."""
    if compiled.size <= FEW_VARIABLES or SQUARE in compiled.tape.steps[:, OP]:
        return False
    is_maximum = compiled.tape.steps[compiled.tape.step_of, OP] == MAXIMUM
    return bool(np.count_nonzero(compiled.weights()[is_maximum]) > FEW_VARIABLES)


def _is_a_chain(compiled: Compiled) -> bool:
    tape = compiled.tape
    if compiled.size < _LONG_CHAIN or (tape.steps[:, OP] == DENSE).any():
        return False
    rows = np.count_nonzero(tape.steps[tape.step_of, OP] == LINEAR)
    return bool(len(tape.source) <= _SHORT_ROWS * rows)


def _suits_dca(problem: Problem, majorant: Majorant) -> bool:
    """The majorants of a deep composition are dear and steep, unless piecewise or a lasso."""
    graph = graph_of(problem.function)
    if graph is None or problem.function.is_convex:
        return True
    signs = majorant.shares_curvature, has_loose_split(graph.form)
    is_deep = any(signs) if problem.size <= FEW_VARIABLES else all(signs)
    is_a_lasso = majorant.is_reweighted and Composite().accepts(problem, majorant)
    return not is_deep or is_a_lasso or Piecewise().accepts(problem, majorant)


def _gains_by_first_steps(problem: Problem, majorant: Majorant, first: Subsolver) -> bool:
    """Long bundle steps see several cuts of f2, and so pass local minima at which DCA would stop.

    A reweighted penalty does without them, since the lasso is the start that its theory asks for.
    """
    is_small = isinstance(first, Composite) and problem.size <= FEW_VARIABLES
    is_reweighted = is_small and majorant.is_curved and majorant.is_reweighted
    are_cheap = (is_small and not is_reweighted) or isinstance(first, Conic)
    function = problem.function
    return (
        are_cheap
        and not (function.is_convex or problem.polyhedron.is_large)
        and not (_is_dear(problem) and _has_many_rows(problem))
        and has_split(function)
    )
