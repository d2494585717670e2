"""Methods from outside nsopt, which know no monitor and are watched through their oracle."""

from nsopt.solvers.methods.outside._run import FromFunction, OutsideRun
from nsopt.solvers.methods.outside._watch import Halt, Watch

__all__ = ["FromFunction", "Halt", "OutsideRun", "Watch"]
