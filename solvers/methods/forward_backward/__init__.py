"""Forward–backward steps, for a smooth function of any depth plus a term with a prox."""

from nsopt.solvers.methods.forward_backward._splitting import Splitting, splitting_of
from nsopt.solvers.methods.forward_backward._stage import ForwardBackward, is_balanced

__all__ = ["ForwardBackward", "Splitting", "is_balanced", "splitting_of"]
