"""Checks of arguments, with messages that name the argument and the cause."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Require one of a few strings."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(map(repr, choices))}")


def check_count(name: str, value: object, least: int = 1) -> int:
    """Require an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)


def check_positive(name: str, value: object, *, zero: bool = False) -> float:
    """Require a finite number above 0, or with `zero`, of at least 0."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < math.inf or (zero and number == 0)):
        wanted = "of at least 0" if zero else "above 0"
        raise ValueError(f"{name} must be a finite number {wanted}, not {value!r}")
    return number
