"""Sums and multiples of the terms of forms.

A loop such as ``cost = 0.9 * cost + term`` would touch every earlier term in each round, and so
take quadratic time. An operation on long terms is therefore only noted, and all the notes are
worked out together when the terms are first read.
"""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from nsopt._typing import Floats
from nsopt.dc.graph._rows import Rows

if TYPE_CHECKING:
    from nsopt.dc.graph._form import Node

Terms = Mapping["Node", Rows]
"""The coefficients of a form, for each node that it reads."""

Factor = float | Floats
"""One for all the rows, or one for each."""

_MOST_READINGS = 4  # A model may well use one long sum in a few places.
_MANY_NODES = 12  # Up to here, a sum of terms takes about as long as the rest of an addition.
_LONG_ROW = 2000  # The same holds for a single row of up to so many coefficients.


def plus(first: Terms, second: Terms) -> Terms:
    if not (first and second):
        return first or second
    if _is_long(first) or _is_long(second):
        return _Deferred((1.0, first), (1.0, second))
    return total([first, second])


def times(terms: Terms, factor: Factor) -> Terms:
    return _Deferred((factor, terms)) if _is_long(terms) else _scaled(terms, factor)


def is_read_over_and_over(terms: Terms) -> bool:
    """Whether long terms keep being worked out as they grow, which would take quadratic time."""
    return isinstance(terms, _Deferred) and terms.readings > _MOST_READINGS


def total(summands: Iterable[Terms]) -> dict[Node, Rows]:
    """The sum of any number of terms, in time linear in their coefficients."""
    gathered: dict[Node, list[Rows]] = {}
    for terms in summands:
        for node, rows in terms.items():
            gathered.setdefault(node, []).append(rows)
    return {node: Rows.total(each, node.size) for node, each in gathered.items()}


def _scaled(terms: Terms, factor: Factor) -> Terms:
    if not isinstance(factor, np.ndarray) and factor == 1:
        return terms
    return {node: rows.scaled(factor) for node, rows in terms.items()}


def _is_long(terms: Terms) -> bool:
    if isinstance(terms, _Deferred) or len(terms) > _MANY_NODES:
        return True
    return any(len(rows.ptr) == 2 and len(rows.col) > _LONG_ROW for rows in terms.values())


class _Deferred(Terms):
    """A linear combination of other terms, which may be deferred in their turn."""

    def __init__(self, *parts: tuple[Factor, Terms]) -> None:
        self._parts: tuple[tuple[Factor, Terms], ...] | dict[Node, Rows] = parts
        self._earlier: int = max(getattr(terms, "readings", 0) for _, terms in parts)
        self._is_read = False

    @property
    def readings(self) -> int:
        """At how many stages of its growth it was worked out. A stage counts once, so one sum may
        be a part of any number of objectives."""
        return self._earlier + self._is_read

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, node: Node) -> Rows:
        return self._worked_out()[node]

    def __iter__(self) -> Iterator[Node]:
        return iter(self._worked_out())

    def __len__(self) -> int:
        return len(self._worked_out())

    def items(self) -> ItemsView[Node, Rows]:
        return self._worked_out().items()

    def _worked_out(self) -> dict[Node, Rows]:
        if not isinstance(self._parts, dict):
            order = _in_order(self)
            factors: dict[int, Factor] = {id(self): 1.0}
            for terms, parts in reversed(order):
                if isinstance(terms, _Deferred):
                    terms._is_read = True
                for factor, part in parts:
                    factors[id(part)] = factors.get(id(part), 0.0) + factor * factors[id(terms)]
            self._parts = total(_scaled(t, factors[id(t)]) for t, parts in order if not parts)
        return self._parts


def _in_order(root: _Deferred) -> list[tuple[Terms, tuple[tuple[Factor, Terms], ...]]]:
    """All that a combination is made of, each once and after its own parts, from left to right."""
    order, seen = [], set()
    pending: list[tuple[Terms, tuple[tuple[Factor, Terms], ...] | None]] = [(root, None)]
    while pending:
        terms, parts = pending.pop()
        if parts is not None:
            order.append((terms, parts))
        elif id(terms) not in seen:
            seen.add(id(terms))
            own = terms._parts if isinstance(terms, _Deferred) else ()
            parts = own if isinstance(own, tuple) else ()
            pending += [(terms, parts), *((part, None) for _, part in reversed(parts))]
    return order
