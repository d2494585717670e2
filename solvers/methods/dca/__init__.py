"""The DC algorithm, which knows a subsolver only by its protocol."""

from nsopt.solvers.methods.dca._steps import DCASteps

__all__ = ["DCASteps"]
