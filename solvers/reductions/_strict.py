"""A second solve, for a result that owes its value to the tolerance of the linear constraints.

That happens where large offsets make a small share of a row's terms a long way. A result that
breaks a row visibly, and owes it nothing, is just moved.
"""

import math
from dataclasses import dataclass

from nsopt.solvers.core import Context, Descend, Inherited, Steps

_VISIBLE = 1e-6  # Only large offsets let so large a violation pass, in the user's units.


@dataclass(frozen=True)
class StrictRows:
    descend: Descend

    def run(self, context: Context) -> Steps:
        problem, monitor, result = context.problem, context.monitor, context.result
        assert result is not None
        strict = problem.polyhedron.strict()
        x = strict.nearest(result.x, monitor.budget)
        if x is None or (x == result.x).all():
            return
        f, wanted = context.value(x), context.accuracy(result.fun).wanted
        result.nfev += 1
        is_visible = problem.polyhedron.violation(result.x) > _VISIBLE
        # f is NaN if the strict point has been rounded out of a root's domain.
        if math.isnan(f) or (abs(f - result.fun) <= wanted and not is_visible):
            return
        monitor.replace_best(x, f)
        if f - result.fun <= wanted and problem.is_feasible(x):
            yield Inherited(result)
        yield self.descend(Context(problem.replace(start=x, polyhedron=strict), monitor))
