"""The method of multipliers as a subsolver of DCA."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import Majorant, graph_of
from nsopt.dc.graph import ABOVE, BELOW, Node, outer_terms
from nsopt.dc.tape import AT, Compiled
from nsopt.solvers.certificates import NO_PROOF, Evidence, Gap
from nsopt.solvers.core import Contact, Context, OutOfTime, Problem, ShardedMajorant
from nsopt.solvers.subsolvers._protocol import Goal, Solution, Workspace
from nsopt.solvers.subsolvers.multipliers._method import Multipliers
from nsopt.solvers.subsolvers.multipliers._share import Share, Tangents
from nsopt.solvers.subsolvers.multipliers._shares import Far, Lost
from nsopt.solvers.subsolvers.multipliers._terms import Kind, Terms, terms_of

_MOST_LOSSES = 5  # After so many fresh starts on one majorant, the next subsolver gets it.


@dataclass(frozen=True)
class WithMultipliers:
    most_work: float = math.inf
    """It gives up once Newton's systems have taken so many multiplications."""

    name = "multipliers"
    suits = "each term of the majorants has a prox or a Hessian, and Newton's systems are small"

    def accepts(self, problem: Problem, majorant: Majorant) -> bool:
        if isinstance(majorant, ShardedMajorant):
            return all(majorant.whole.each(partial(_has_terms, majorant.contact)))
        return majorant_terms(problem, majorant) is not None

    def open(self, context: Context) -> Workspace:
        return _Workspace(context, self.most_work)


def majorant_terms(problem: Problem, majorant: Majorant, keep: bool = True) -> Terms | None:
    """Terms that only serve an estimate need not stay in memory."""
    graph, tape, form = graph_of(problem.function), majorant.base, majorant.form
    if graph is None or form is None or not isinstance(tape, Compiled):
        return None
    read = partial(terms_of, graph.layout, outer_terms(form))
    return problem.kept("terms", read, tape.places) if keep else read()


def _has_terms(contact: Contact, problem: Problem) -> bool:
    return majorant_terms(problem, contact.majorant(problem)) is not None


class _Workspace(Workspace):
    def __init__(self, context: Context, most_work: float) -> None:
        self._context, self._most_work = context, most_work
        self._method: Multipliers | None = None
        self._far: Far | None = None

    def minimise(self, majorant: Majorant, goal: Goal) -> Solution:
        """Any multipliers are a valid start, so after a worker's loss the method begins cold."""
        for _ in range(_MOST_LOSSES):
            try:
                return self._minimise(majorant, goal)
            except Lost:
                self._method = self._far = None
        return Solution(majorant.x, math.inf, Evidence())

    def _minimise(self, majorant: Majorant, goal: Goal) -> Solution:
        context, (method, first) = self._context, self._aimed_at(majorant)
        is_convex = context.problem.function.is_convex
        x, decrease, proof = majorant.x, 0.0, NO_PROOF

        def consider(y: Floats) -> None:
            nonlocal x, decrease
            nearest = context.nearest(y)
            if nearest is not None and (fall := first - method.value(nearest)) > decrease:
                x, decrease = nearest, fall

        with suppress(OutOfTime):
            for value, gap in method.rounds():
                goal = goal.at(majorant.value + value - first)
                if gap > max(goal.gap, 0.0 if is_convex else goal.looseness * (first - value)):
                    continue
                if is_convex or first - value <= goal.enough:
                    bound, noise = method.bound(goal.gap)
                    proof = min(proof, Gap(first - bound, noise))
                    if is_convex and bound == -math.inf:
                        continue  # A projection may be dear, and a later round will be lower.
                consider(method.snapped())
                if decrease > goal.enough and not is_convex:
                    return Solution(x, decrease + gap)
                if proof.size - decrease <= max(goal.gap, goal.proof) + proof.noise:
                    break
            else:
                consider(method.x)
                if method.system.work_left < 0:
                    return Solution(x, math.inf, gives_up=True)
        if decrease > goal.enough and (proof.size < math.inf or context.horizon.is_passed(x, 0.0)):
            return Solution(x, proof.size, bound=majorant.value - sum(proof))
        return Solution(x, proof.size, Evidence(proof))

    def _aimed_at(self, majorant: Majorant) -> tuple[Multipliers, float]:
        """Of a sharded majorant, only the common term and the constraints are here."""
        problem, own = self._context.problem, majorant
        if isinstance(majorant, ShardedMajorant):
            own = majorant.contact.majorant(problem := majorant.whole.common.problem)
            shards, contact = majorant.whole.shards, majorant.contact
            self._far = self._far or Far(shards, partial(_OfAShard, contact))
            self._far.tell(_OfAShard.touch, contact)
        terms = majorant_terms(problem, own)
        assert terms is not None
        if self._method is None:
            every = terms.on(self._context.problem.polyhedron)
            self._method = Multipliers(every, self._context, self._far, self._most_work)
        slope, weights, tangents = objective_of(self._method.share, terms, own)
        slope = slope + (0 if majorant.tilt is None else majorant.tilt)
        first = self._method.aim_at(majorant.x, slope, weights, tangents, majorant.proximal)
        return self._method, first


class _OfAShard(Share):
    """The share of one shard, which makes that shard's majorants itself."""

    def __init__(self, contact: Contact, problem: Problem) -> None:
        terms = majorant_terms(problem, contact.majorant(problem))
        assert terms is not None
        super().__init__(terms.terms)
        self._problem, self._read = problem, terms

    def touch(self, contact: Contact) -> None:
        self.aim(contact.x, *objective_of(self, self._read, contact.majorant(self._problem)))


def objective_of(share: Share, terms: Terms, majorant: Majorant) -> tuple[Floats, Floats, Tangents]:
    """The slope, the weights and the tangents that a majorant's tape holds."""
    tape = majorant.base
    assert isinstance(tape, Compiled) and tape.contact is not None
    by_slot, tangents = tape.weights(), {}
    weights = share.weights_of(lambda n: by_slot[tape.places[n, ABOVE] :][: n.size], terms.outer)
    for k, term in enumerate(terms.terms):
        if term.kind is Kind.TANGENT and term.places[0][1] == BELOW:
            slopes, shifts = zip(*(_tangent(tape, node) for node, _ in term.places), strict=True)
            tangents[k] = np.concatenate(slopes), np.concatenate(shifts)
    return by_slot[: tape.size].copy(), weights, tangents


def _tangent(tape: Compiled, node: Node) -> tuple[Floats, Floats]:
    """The slopes of a node's tangent, and its values where its argument is 0."""
    assert tape.contact is not None
    if node.is_relay:
        return np.ones(node.size), np.zeros(node.size)
    first = tape.places[node, BELOW]
    begin, at = tape.tape.begin[first], tape.tape.steps[tape.tape.step_of[first], AT]
    argument = tape.contact.value[begin : begin + node.argument.size]
    slopes = tape.contact.slope[at + begin :][: len(argument)]
    values = tape.contact.value[first : first + node.size]
    return slopes, values - np.add.reduceat(slopes * argument, node.segments[:-1])
