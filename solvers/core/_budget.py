"""Budget: the time that a piece of work may take."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

from nsopt._checks import check_positive
from nsopt._jit import thread_clock
from nsopt._work import LONG_CALL
from nsopt.solvers.core._child import in_a_child

_T = TypeVar("_T")


class OutOfTime(Exception):
    """The budget ran out in the middle of a step that has no partial answer."""


class Budget:
    """A time limit, on a clock that stands still while numba compiles.

    Parameters
    ----------
    seconds : float, optional
        None, like infinity, is no limit.
    """

    def __init__(self, seconds: float | None = None) -> None:
        self._limit = math.inf
        if seconds not in (None, math.inf):
            self._limit = check_positive("time_limit", seconds, zero=True)
        self._clock = thread_clock()
        self._start = self._clock()

    @property
    def elapsed(self) -> float:
        return self._clock() - self._start

    @property
    def remaining(self) -> float:
        """Seconds left. They may be infinite."""
        return max(self._limit - self.elapsed, 0.0)

    def expired(self) -> bool:
        return self.elapsed >= self._limit

    def check(self) -> None:
        """Raise `OutOfTime` if no time is left."""
        if self.expired():
            raise OutOfTime

    def run(self, call: Callable[[], _T], work: float) -> _T:
        """The answer of a library that does not return to Python before it ends, or `OutOfTime`.

        `work` estimates its multiplications. A long call runs in a child process, which is killed
        at the limit and on Ctrl-C, so the call and its answer must be picklable.
        """
        self.check()
        return call() if work <= LONG_CALL else in_a_child(call, self.check)

    def refund(self, seconds: float) -> None:
        """Take time off the clock that was spent waiting for another process to compile."""
        self._start += seconds
