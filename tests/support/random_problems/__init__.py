"""Small random problems with known answers, and a judge of what a solver claims about them.

A seed gives a well-scaled *twin*, which an independent solver or brute force solves. The problem
that nsopt gets is the twin after a change of variables and of units. The data lie on a binary
grid, so that change is exact in double precision, and the twin's answer is the problem's own.
"""

from ._curved import CURVED, false_curved_claims, generate_curved
from ._families import FAMILIES
from ._judge import METHODS, OUTCOMES, Trial, false_claims, problem_of, run
from ._model import value
from ._reference import conic_form
from ._routed import ROUTED, ROUTES, generate_routed
from ._stored import keep, stored
from ._structured import STRUCTURED, false_structured_claims, generate_structured
from ._variants import KINDS, VARIANTS, WIDE, WIDE_FAMILIES, Case, generate, seeds

__all__ = [
    "CURVED",
    "FAMILIES",
    "KINDS",
    "METHODS",
    "OUTCOMES",
    "ROUTED",
    "ROUTES",
    "STRUCTURED",
    "VARIANTS",
    "WIDE",
    "WIDE_FAMILIES",
    "Case",
    "Trial",
    "conic_form",
    "false_claims",
    "false_curved_claims",
    "false_structured_claims",
    "generate",
    "generate_curved",
    "generate_routed",
    "generate_structured",
    "keep",
    "problem_of",
    "run",
    "seeds",
    "stored",
    "value",
]
