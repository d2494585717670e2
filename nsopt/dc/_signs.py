"""Terms that are DC only where their argument keeps one sign, such as 1/u, u¹·⁵ and log(max u).

Such a term can be built although its sign is unknown, because the bounds and the linear constraints
come later. It is settled here, once those are known.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.dc._expression import Expression, form_of
from nsopt.dc.atoms import clipped, pos
from nsopt.dc.graph import Form, Interval, Node, NotDCError, rewritten
from nsopt.dc.primitives import LambdaMax, Limited, Power, Primitive, Reciprocal, Root

_CHANGES_SIGN = "is not DC where its denominator changes its sign"
_NOT_REAL = "is not real where its base is negative"
_NO_DOMAIN = "may leave its domain"


def room_of(node: Node, argument: Form | None = None) -> Form:
    """How far inside the node's domain an argument is. By default that is its own argument."""
    return Form(np.full(node.size, node.domain_end)) - limited_part(node, argument)


def limited_part(node: Node, argument: Form | None = None) -> Form:
    """What may not exceed the end of the node's domain, with an entry for each segment."""
    assert node.primitive is not None
    argument, limited = argument or node.argument, node.primitive.limited
    if limited is Limited.EIGENVALUES:
        return argument.apply(LambdaMax(), node.segments)
    return argument.take(node.segments[1:] - 1) if limited is Limited.LAST_ENTRY else argument


def with_signs(
    forms: Sequence[Form], interval: Callable[[Form], Interval] = Form.interval
) -> list[Form]:
    """The forms with every sign settled, from bounds that hold wherever x may be.

    Raises
    ------
    NotDCError
        If those bounds leave a sign open.
    """
    if not any(form.awaits_signs for form in forms):
        return list(forms)

    def settled(node: Node, argument: Form) -> Form | None:
        if not node.needs_a_sign:
            return None
        assert node.primitive is not None
        if node.domain_end < np.inf:  # The node is −ψ(−t), so ψ is applied to the negated form.
            if not (argument.is_convex or (_signs(room_of(node, argument), interval) > 0).all()):
                raise _refusal(node, _NO_DOMAIN, "take its maximum with a constant")
            return _concave(node.primitive, argument * -1.0, node.text) * -1.0
        p, signs = node.primitive.parameter, _signs(argument, interval)
        if not (signs > 0 if p % 1 else signs != 0).all():
            raise _refusal(node, _NOT_REAL if p % 1 else _CHANGES_SIGN, "take abs or pos of it")
        if p < 0:
            return _concave(Reciprocal(-p), argument * signs, node.text) * -signs
        if p < 1:
            return _concave(Root(p), argument, node.text)
        base = (
            argument if argument.is_affine else form_of(pos(Expression(argument, (node.size,), "")))
        )
        return base.apply(Power(p), node.segments, text=node.text)

    return [rewritten(form, settled) for form in forms]


def _concave(primitive: Primitive, form: Form, text: str) -> Form:
    """ψ of a form. Where it is a root's, and no solver guards its domain, rounding is clipped."""
    if isinstance(primitive, Root) and not (form * -1.0).is_convex:
        form = form_of(clipped(Expression(form, (form.size,), "")))
    return (form * -1.0).apply(primitive, np.arange(form.size + 1), text=text) * -1.0


def _signs(form: Form, interval: Callable[[Form], Interval]) -> Floats:
    """1 for each entry that is never negative, −1 if it is never positive, and else 0."""
    (lower, upper), slack = interval(form), ROUNDING * np.abs(form.offset)
    return np.where(lower >= -slack, 1.0, np.where(upper <= slack, -1.0, 0.0))


def _refusal(node: Node, fault: str, remedy: str) -> NotDCError:
    return NotDCError(
        f"{node.text} {fault}, and no bound or linear constraint is seen to prevent that. Add one, "
        f"make the variables with nonneg=True, or {remedy}"
    )
