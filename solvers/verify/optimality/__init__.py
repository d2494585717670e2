"""Whether a point is critical, Clarke stationary or directionally stationary.

All three are read off the directional derivative d ↦ f′(x; d), which the chain rule gives exactly.
"""

from nsopt.solvers.verify.optimality._stationarity import Stationarity, stationarity

__all__ = ["Stationarity", "stationarity"]
