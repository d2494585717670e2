"""DCA on a convex function, which is its own majorant. One subproblem is then the whole run."""

from dataclasses import dataclass

from nsopt.solvers.core import Context, Descend, Inherited, Steps, finite_start


@dataclass(frozen=True)
class OneStep:
    descend: Descend

    def run(self, context: Context) -> Steps:
        monitor, function = context.monitor, context.problem.function
        if monitor.record(context.start, finite_start(function(context.start))):
            return
        inner = context.inner(function, context.start)
        try:
            result = self.descend(inner)
        finally:  # At a limit or on Ctrl-C, the progress so far is the step.
            if (own := inner.monitor).nit >= 0:
                monitor.record(own.x, own.fun, evaluations=own.nfev)
        yield Inherited(result)
