"""All that DCA and its subsolvers know of each other."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

from nsopt._typing import Bools, Floats
from nsopt.dc import Majorant
from nsopt.solvers.certificates import Evidence
from nsopt.solvers.core import Context, Problem

LOOSENESS = 0.3
"""A step of DCA on a nonconvex f may keep a gap of this share of its change of f."""


class Goal(NamedTuple):
    """How well to minimise one majorant."""

    gap: float
    """The distance from its minimum at which to stop."""
    enough: float
    """If the majorant cannot be lowered by more than this, the solution must have evidence."""
    proof: float
    """The gap that this evidence should prove."""
    looseness: float = 0.0
    """A gap of this share of the decrease will do as well."""
    expected: float = 0.0
    """The decrease of the step before, for a method that cannot tell its gap as it goes."""
    near: Floats | None = None
    """For a probe, which wants only the point: one that is nearer to it than the contact is."""
    follows: Callable[[float], float] | None = None
    """If the majorant is f itself, this gives the `gap` and the `proof` for any value of it."""

    def at(self, value: float) -> Goal:
        """The goal once the majorant has got to this value. One that was set at the contact would
        be far too fine if f began near 0, and too coarse if f has fallen towards 0."""
        if self.follows is None:
            return self
        return self._replace(gap=(gap := self.follows(value)), proof=gap)


class Solution(NamedTuple):
    x: Floats
    """The lowest point found. It is feasible."""
    possible: float
    """An estimate of the most by which the majorant can fall from its value at the contact."""
    evidence: Evidence | None = None
    """The proof of that, which also bounds the gap at x."""
    is_convex: bool = True
    """False if the majorant was seen to lie below one of its tangents."""
    bound: float = -math.inf
    """A proved lower bound on the majorant, if one comes at no cost with a larger decrease."""
    gives_up: bool = False
    """Whether the next subsolver is to take this one's place from now on."""


class Workspace(ABC):
    """A subsolver's memory in one run, which keeps it warm from one majorant to the next."""

    is_interior = False
    """Whether it returns the centre of a flat face, which may well be a maximum of f on it."""

    @abstractmethod
    def minimise(self, majorant: Majorant, goal: Goal) -> Solution:
        """Minimise on the problem's polyhedron, from the point of contact."""

    def held(self) -> Bools | bool:
        """The variables that a kink held at the end of the last solve, as far as it knows."""
        return False

    def downhill(self, majorant: Majorant) -> Floats:
        """A direction in which the majorant falls, or rises least."""
        return -majorant.function().f1(majorant.x)[1]


class Subsolver(Protocol):
    @property
    def name(self) -> str:
        """As a result names it."""

    @property
    def suits(self) -> str:
        """Why it is chosen, as `verbose` says."""

    def accepts(self, problem: Problem, majorant: Majorant) -> bool:
        """Whether this method suits the majorant's structure, and the problem's polyhedron."""

    def open(self, context: Context) -> Workspace:
        """Begin a run. The workspace obeys the limits and returns at the horizon, but records no
        iteration. It may keep what a later run can start from in ``context.monitor.warm``."""
