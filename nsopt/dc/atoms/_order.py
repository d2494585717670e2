"""Order statistics and spectra. The k-th largest is a difference of two convex sums."""

from __future__ import annotations

from typing import Any

from nsopt.dc._expression import Expression, numbers_in, repeatable
from nsopt.dc.atoms._arrays import diff, stack
from nsopt.dc.atoms._reductions import sum_largest
from nsopt.dc.atoms._spectral import ky_fan


def sort(x: Expression, axis: int | None = -1) -> Any:
    count = x.size if axis is None else x.shape[axis]
    ranked = stack([_ranked(x, count - k, axis) for k in range(count)], axis=axis or 0)
    return ranked._named(f"sort({x})")


@repeatable
def quantile(x: Expression, q: float, axis: int | None = None) -> Any:
    """With NumPy's linear interpolation."""
    if not 0 <= (q := numbers_in(q)) <= 1:
        raise ValueError(f"a quantile of {x} needs one q from 0 to 1, not {q!r}")
    count = x.size if axis is None else x.shape[axis]
    below, share = divmod(q * (count - 1), 1)
    value = (1 - share) * _ranked(x, count - int(below), axis)
    value = value + share * _ranked(x, count - int(below) - 1, axis) if share else value
    return value._named(f"quantile({x}, {q})")


@repeatable
def singular_values(x: Expression) -> Expression:
    """Largest first."""
    ky_fan(x, 1)  # which refuses what is no matrix
    values = diff(stack([0, *(ky_fan(x, k + 1) for k in range(min(x.shape)))]))
    return Expression(values._form.at_least(0), values.shape, f"svdvals({x})")


@repeatable
def _ranked(x: Expression, k: int, axis: int | None) -> Any:
    """The k-th largest. It keeps a floor of 0, which the difference would hide."""
    value = sum_largest(x, k, axis) - (sum_largest(x, k - 1, axis) if k > 1 else 0)
    return Expression(value._form.at_least(0), value.shape, "") if x._form.is_nonnegative else value
