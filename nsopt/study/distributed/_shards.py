"""A DC function that sums shards of data, which stay on the workers of a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from nsopt._checks import check_positive
from nsopt.dc import DCFunction, Expression, Layout, Variable
from nsopt.solvers.core import Shard, Sharded
from nsopt.study._extras import require


class ShardedFunction(Sharded):
    """The function ``common + Σ term(shard, *variables)``, with each shard on a worker.

    Each term is built once, where its shard is. After that only vectors as long as x travel, and
    Hessians of up to 1,000 variables. If all terms are expressions, `minimize` takes
    forward–backward steps, or DCA with the method of multipliers. Otherwise it sees two oracles.

    If a worker dies, Dask rebuilds its terms from their recipes and the evaluation is repeated.
    Where that is impossible, as for scattered data, it raises ConnectionError. It never returns
    the sum of some shards only.

    Parameters
    ----------
    term : callable
        ``(shard, *variables) ->`` a scalar expression, or a `DCFunction` of the whole flat x.
    shards : iterable
        Dask futures or delayed values, or plain values such as file names for `term` to read.
    variables : Variable, or a sequence of them
        The unknowns. As everywhere, x lists them in the order of their creation.
    common : Expression or DCFunction, optional
        What is added once, such as a regulariser. It stays here, and may get a prox.
    client : distributed.Client, optional
        By default the current one, such as that of `cluster`.
    timeout : float
        Seconds to wait for a lost shard to be rebuilt.
    """

    def __init__(
        self,
        term: Callable[..., Any],
        shards: Iterable[Any],
        variables: Variable | Sequence[Variable],
        *,
        common: Expression | DCFunction | None = None,
        client: Any = None,
        timeout: float = 300.0,
    ) -> None:
        require("distributed")
        from nsopt._parallel import Held, current_client

        if not callable(term):
            raise TypeError(f"term must be a function of a shard and the variables, not {term!r}")
        listed = _listed_variables(variables)
        layout = Layout(listed)
        local = Shard(0.0 if common is None else common, layout, "common")
        if (client := client or current_client()) is None:
            raise ValueError(
                "there is no Dask client; pass client=, or work within nsopt.study.cluster(address)"
            )
        timeout = check_positive("timeout", timeout)
        self._held = Held(partial(_shard, term, listed), _listed_shards(shards), client, timeout)
        super().__init__(local, self._held)

    def __repr__(self) -> str:
        return f"ShardedFunction({len(self._held.keys)} shards, size={self.size})"


def _shard(term: Callable[..., Any], variables: list[Variable], data: Any, number: int) -> Shard:
    return Shard(term(data, *variables), Layout(variables), f"the term of shard {number}")


def _listed_variables(variables: Any) -> list[Variable]:
    listed = list(variables) if isinstance(variables, list | tuple) else [variables]
    if not listed or not all(isinstance(variable, Variable) for variable in listed):
        raise TypeError(f"variables must be a Variable or a list of them, not {variables!r:.60}")
    return listed


def _listed_shards(shards: Any) -> list[Any]:
    if isinstance(shards, str | bytes) or not isinstance(shards, Iterable):
        raise TypeError(f"shards must be a list with an entry for each shard, not {shards!r:.60}")
    listed = list(shards)
    if not listed:
        raise ValueError("there are no shards")
    return listed
