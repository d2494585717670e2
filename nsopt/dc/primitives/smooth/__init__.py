"""The smooth convex functions that are defined everywhere."""

from nsopt.dc.primitives.smooth._exp import Exp
from nsopt.dc.primitives.smooth._huber import Huber
from nsopt.dc.primitives.smooth._log_sum_exp import LogSumExp
from nsopt.dc.primitives.smooth._logistic import Logistic
from nsopt.dc.primitives.smooth._power import Power

__all__ = ["Exp", "Huber", "LogSumExp", "Logistic", "Power"]
