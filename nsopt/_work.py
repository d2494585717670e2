"""How much work may be done before Python looks at Ctrl-C and the clock again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_T = TypeVar("_T")

SLICE = 5e7
"""A kernel returns after so many multiplications, which take some 50 ms."""

LONG_CALL = 10 * SLICE
"""A library call of more multiplications than these is too long to wait for after a limit."""

_ITEMS = 50  # A loop over fewer items than these is always finished.
_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


def batch_size(cost: float, least: int = 1) -> int:
    """How many steps of so many multiplications each fit in one slice."""
    return max(int(SLICE / max(cost, 1.0)), least)


@contextmanager
def interrupted_by(check: Callable[[], None]) -> Iterator[None]:
    """Within this block, the `interruptible` loops end as soon as `check` raises."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def check_limit() -> None:
    """Give the `interrupted_by` block its chance to end a long piece of work here."""
    _check.get()()


def interruptible(items: Iterable[_T]) -> Iterator[_T]:
    """The items, for a loop that knows of no time limit, such as one over an expression's nodes."""
    for count, item in enumerate(items, 1):
        if count % _ITEMS == 0:
            check_limit()
        yield item
