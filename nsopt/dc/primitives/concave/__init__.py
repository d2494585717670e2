"""The concave functions ψ, each as the primitive φ(t) = −ψ(−t).

That is convex, and increases if ψ does, so ψ(u) = −φ(−u) needs no rules of its own.
"""

from nsopt.dc.primitives.concave._entropy import Entropy
from nsopt.dc.primitives.concave._folded import FoldedPenalty
from nsopt.dc.primitives.concave._log import Log
from nsopt.dc.primitives.concave._reciprocal import Reciprocal
from nsopt.dc.primitives.concave._root import CappedRoot, Root

__all__ = ["CappedRoot", "Entropy", "FoldedPenalty", "Log", "Reciprocal", "Root"]
