"""Stages that turn a problem into simpler ones: for its start, roots, constraints and restarts."""

from nsopt.solvers.reductions._one_step import OneStep
from nsopt.solvers.reductions._ratios import OuterTangents, outer_model
from nsopt.solvers.reductions._restarts import Restarts
from nsopt.solvers.reductions._roots import Chords, first_chords
from nsopt.solvers.reductions._spheres import WithoutTheSquare, change_of
from nsopt.solvers.reductions._start import FeasibleStart, InsideDomains, record_the_start
from nsopt.solvers.reductions._strict import StrictRows
from nsopt.solvers.reductions.constraints import (
    AugmentedLagrangian,
    ConePrograms,
    ConvexConstraints,
    OneMultiplier,
    PenalisedDescents,
    lagrangian,
    penalised,
)

__all__ = [
    "AugmentedLagrangian",
    "Chords",
    "ConePrograms",
    "ConvexConstraints",
    "FeasibleStart",
    "InsideDomains",
    "OneMultiplier",
    "OneStep",
    "OuterTangents",
    "PenalisedDescents",
    "Restarts",
    "StrictRows",
    "WithoutTheSquare",
    "change_of",
    "first_chords",
    "lagrangian",
    "outer_model",
    "penalised",
    "record_the_start",
]
