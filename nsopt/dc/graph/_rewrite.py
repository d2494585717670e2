"""A graph with some of its nodes replaced."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nsopt._work import interruptible
from nsopt.dc.graph._form import Form, Node, all_nodes_of

Rule = Callable[[Node, Form], Form | None]
"""From a node and its rewritten argument, what takes the node's place; or None to keep it."""


def rewritten(forms: Sequence[Form], rule: Rule) -> list[Form]:
    """Apply a rule from the bottom up. The nodes above a change get their curvature anew."""
    new: dict[Node, Form] = {}
    for node in interruptible(all_nodes_of(forms)):
        held: dict[str, Any] = {name: form.substituted(new) for name, form in node.forms.items()}
        if (replacement := rule(node, held["argument"])) is not None:
            new[node] = replacement
        elif any(held[name] is not form for name, form in node.forms.items()):
            copy = replace(node, **held)
            if copy.expansion is not None:
                copy.expansion = copy.expansion.expanded
            if copy.not_convex is not None:
                copy.not_convex = np.logical_or.reduceat(
                    copy.argument.not_convex, copy.segments[:-1]
                )
            new[node] = Form.of(copy)
    return [form.substituted(new) for form in forms]
