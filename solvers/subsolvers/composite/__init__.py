"""The subsolver for a smooth loss of an affine map, plus a separable or group penalty."""

from nsopt.solvers.subsolvers.composite._structure import is_composite_term
from nsopt.solvers.subsolvers.composite._workspace import Composite

__all__ = ["Composite", "is_composite_term"]
