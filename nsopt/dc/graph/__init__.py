"""The graph behind an expression, as sparse affine forms of nodes, and the DC calculus on it."""

from nsopt.dc.graph._calculus import explicit_split, has_loose_split, subtracted_part
from nsopt.dc.graph._equality import are_equal
from nsopt.dc.graph._form import Form, Interval, Node, NotDCError, all_nodes_of, nodes_of
from nsopt.dc.graph._rewrite import rewritten
from nsopt.dc.graph._rows import Rows, pointers, ranges
from nsopt.dc.graph._sides import ABOVE, BELOW, EXACT, outer_terms, sides_needed, sides_of_term
from nsopt.dc.graph._snapshot import lending, snapshot

__all__ = [
    "ABOVE",
    "BELOW",
    "EXACT",
    "Form",
    "Interval",
    "Node",
    "NotDCError",
    "Rows",
    "all_nodes_of",
    "are_equal",
    "explicit_split",
    "has_loose_split",
    "lending",
    "nodes_of",
    "outer_terms",
    "pointers",
    "ranges",
    "rewritten",
    "sides_needed",
    "sides_of_term",
    "snapshot",
    "subtracted_part",
]
