"""The random generators that outlive a run, so that its course depends on the runs before it."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from nsopt.study import _format
from nsopt.study.identity._fingerprint import Fingerprint

States = dict[str, Any]
"""By name, the states of generators as JSON holds them."""


class Generators:
    """The two global generators, and those that these methods hold or read."""

    def __init__(self, methods: Iterable[Any] = ()) -> None:
        held = Fingerprint(list(methods), reads_data=False).generators
        self._all: dict[str, Any] = {"numpy.random": np.random, "random": random}
        self._all |= {str(number): each for number, each in enumerate(held.values())}

    def states(self) -> States:
        return {name: _state(each) for name, each in self._all.items()}

    def restore(self, states: Mapping[str, Any]) -> None:
        for name in states.keys() & self._all.keys():
            generator, state = self._all[name], states[name]
            if hasattr(generator, "setstate"):
                generator.setstate((state[0], tuple(state[1]), state[2]))
            elif hasattr(generator, "set_state"):
                generator.set_state(state)
            else:
                generator.bit_generator.state = state


def global_seeds() -> dict[str, str]:
    """Digests of the global generators. NumPy's tells if nobody has seeded it; Python's cannot."""
    states = Generators().states()
    seeds = {name: hashlib.sha256(repr(each).encode()).hexdigest() for name, each in states.items()}
    source: Any = np.random.get_bit_generator()  # type: ignore[attr-defined, unused-ignore]
    # The system gives 128 bits of entropy, and numpy.random.seed leaves none.
    if np.max(getattr(source.seed_seq, "entropy", 0)) > 2**96:
        seeds["numpy.random"] = "unseeded"
    return seeds


def _state(generator: Any) -> Any:
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if hasattr(generator, "get_state"):
        return _format.plain(generator.get_state(legacy=False))
    return _format.plain(generator.bit_generator.state)
