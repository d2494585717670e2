"""The order in which to work through a graph, found without recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

_T = TypeVar("_T")


def bottom_up(
    roots: Iterable[_T],
    children: Callable[[_T], Iterable[_T]],
    done: Callable[[_T], bool] | None = None,
) -> list[_T]:
    """All that the roots reach, each after its children. The walk does not enter what is `done`."""
    found: dict[_T, None] = {}
    pending = [(root, False) for root in roots]
    pending.reverse()
    while pending:
        item, is_ready = pending.pop()
        if is_ready:
            found[item] = None
        elif item not in found and not (done and done(item)):
            pending.append((item, True))
            pending += [(child, False) for child in children(item)]
    return list(found)
