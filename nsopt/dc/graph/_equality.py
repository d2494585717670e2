"""Whether two forms were built alike, so that they are one function."""

import numpy as np

from nsopt.dc.graph._form import Form, Node


def are_equal(first: Form, second: Form) -> bool:
    """It sees through products with one matrix, but not through primitives."""
    pending, seen = [(first, second)], set()
    while pending:
        a, b = pair = pending.pop()
        if a is b or pair in seen:
            continue
        seen.add(pair)
        if len(a.terms) != len(b.terms) or not np.array_equal(a.offset, b.offset):
            return False
        for (node, rows), (other, others) in zip(a.terms.items(), b.terms.items(), strict=True):
            if not all(map(np.array_equal, rows, others)):
                return False
            if node is other:
                continue
            if node.matrix is None or other.matrix is None:
                return False
            if node.matrix is not other.matrix and not np.array_equal(node.matrix, other.matrix):
                return False
            pending.append((node.argument, other.argument))
    return True


def absolute_of(node: Node) -> Form | None:
    """The t for which a node is |t|."""
    if not node.is_max_of_two:
        return None
    first, second = (node.argument.take(node.segments[:-1] + k) for k in (0, 1))
    return first if are_equal(first, second * -1.0) else None
