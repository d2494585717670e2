"""The proximal bundle method: its compiled steps, the descent that drives them, and its stages."""

from nsopt.solvers.methods.bundle._bundle import BundleSteps, run_cost
from nsopt.solvers.methods.bundle._confirm import confirmed, refit_after, to_the_end
from nsopt.solvers.methods.bundle._descent import Descent, End
from nsopt.solvers.methods.bundle._no_split import NoSplit, as_a_whole
from nsopt.solvers.methods.bundle._probes import points_around

__all__ = [
    "BundleSteps",
    "Descent",
    "End",
    "NoSplit",
    "as_a_whole",
    "confirmed",
    "points_around",
    "refit_after",
    "run_cost",
    "to_the_end",
]
