"""The mean of (tᵢ + tⱼ)₊ over all pairs of one of the first m entries and one of the others.

m is the parameter. The slope in an entry is the share of the pairs that hold it and are positive,
and a sort counts those. See Joachims, Proc. KDD (2006) 217–226.
"""

from typing import Any

import numpy as np

from nsopt._typing import Bools, Floats, Ints
from nsopt.dc.primitives._primitive import Curvature, Monotonicity, Sign
from nsopt.dc.primitives._rule import TIE_FLOOR
from nsopt.dc.primitives.interpreted._interpreted import Interpreted


class PairHinge(Interpreted):
    curvature = Curvature.PIECEWISE_LINEAR
    monotonicity = Monotonicity.INCREASING
    sign = Sign.NONNEGATIVE
    steepest = 1.0
    sample_parameters = (1.0, 2.0)
    sample_sizes = (3, 4, 7)

    def at(self, t: Floats, ties: float) -> tuple[float, Floats]:
        m = int(self.parameter)
        orders = np.argsort(t[:m]), m + np.argsort(t[m:])
        first, second = (t[order] for order in orders)

        def share_above(level: float) -> Floats:
            """Both ends of a pair are counted from one comparison, so that they always agree."""
            below, counts = np.searchsorted(second, level - first, "right"), np.empty(len(t))
            counts[orders[0]] = len(second) - below
            counts[orders[1]] = np.bincount(below, minlength=len(second) + 1)[:-1].cumsum()
            return counts / (len(first) * len(second))

        slope = share_above(0.0)
        value = max(float(slope @ t), 0.0)
        if ties >= 0:
            window = max(ties * TIE_FLOOR, np.spacing(np.abs(t).max()))
            above = share_above(window)
            slope = above + _tied_share(len(t)) * (share_above(-window) - above)
        return value, slope

    def epigraph(self, size: int) -> None:
        """It would have a row for each pair."""
        return

    def kinks(self, slope: Floats, segments: Ints) -> Bools:
        sizes = np.diff(segments).repeat(np.diff(segments))
        counts = slope * self.parameter * (sizes - self.parameter)
        is_tied = np.abs(counts - np.round(counts)) > (_tied_share(sizes) - 0.5) / 2
        return np.asarray(np.logical_or.reduceat(is_tied, segments[:-1]))

    def image(self, lower: Floats, upper: Floats, segments: Ints) -> tuple[Floats, Floats]:
        low, high = (self.evaluate(end, segments)[0] for end in (lower, upper))
        return np.nan_to_num(low), np.where(np.isnan(high), np.inf, high)


def _tied_share(size: Any) -> Any:
    """A tied pair counts a little over a half, so that no number of ties makes a whole count."""
    return 0.5 + 0.25 / size
