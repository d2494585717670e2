"""A graph with some of its nodes replaced."""

from collections.abc import Callable

from nsopt._work import interruptible
from nsopt.dc.graph._form import Form, Node, all_nodes_of

Rule = Callable[[Node, Form], Form | None]
"""From a node and its rewritten argument, it gives what takes the node's place, or None to keep it.
It is not asked about large products."""


def rewritten(root: Form, rule: Rule) -> Form:
    """Apply a rule from the bottom up. The nodes above a change get their curvature anew."""
    new: dict[Node, Form] = {}
    for node in interruptible(all_nodes_of([root])):
        held = {name: form.substituted(new) for name, form in node.forms.items()}
        if not node.is_array and (replacement := rule(node, held["argument"])) is not None:
            new[node] = replacement
        elif any(held[name] is not form for name, form in node.forms.items()):
            new[node] = Form.of(node.with_forms(held))
    return root.substituted(new)
