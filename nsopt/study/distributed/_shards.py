"""A DC function that sums shards of data, which stay on the workers of a Dask cluster."""

from __future__ import annotations

import asyncio
import functools
import math
import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from nsopt._checks import check_positive
from nsopt._typing import Floats
from nsopt.dc import DCFunction, Evaluation, Expression, Layout, Variable, split
from nsopt.study._extras import require
from nsopt.study.identity import Fingerprint

if TYPE_CHECKING:
    from nsopt._parallel import Group

_POLL = 0.1  # seconds between attempts while Dask rebuilds a shard


class ShardedFunction(DCFunction):
    """The function ``common + Σ term(shard, *variables)``, with each shard on a worker.

    Each term is built once, where its shard is. After that only x, values and subgradients
    travel, in one round trip for each evaluation. To a solver this is a pair of oracles.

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
        What is added once, such as a regulariser. It is evaluated here.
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
        if not callable(term):
            raise TypeError(f"term must be a function of a shard and the variables, not {term!r}")
        listed = _listed_variables(variables)
        layout = Layout(listed)
        local = _Part(0.0 if common is None else common, layout, "common")
        remote = _Remote(client or _current_client(), check_positive("timeout", timeout))
        with remote.stopping() as group:
            remote.build(_Builder(term, listed, group), _listed_shards(shards))
        self._sum = _Sum(layout, local, remote)
        convex = local.is_convex and all(remote.ask(attrgetter("is_convex")))
        super().__init__(self._sum.f1, None if convex else self._sum.f2, layout.size)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables that x lists, in order."""
        return self._sum.layout.variables

    def f1(self, x: Any) -> tuple[float, Floats]:
        """The value and a subgradient of f1."""
        return super().f1(self._sum.flat(x))

    def f2(self, x: Any) -> tuple[float, Floats]:
        """The value and a subgradient of f2."""
        return super().f2(self._sum.flat(x))

    def evaluate(self, x: Any) -> Evaluation:
        """``(f, f1, g1, f2, g2)`` at x, in one round trip."""
        return self._sum.evaluate(self._sum.flat(x))

    def _identity(self) -> Any:
        """What a `Fingerprint` reads in place of this. The workers take those of their terms."""
        return self._sum.local, self._sum.remote.ask(_digests)

    def __repr__(self) -> str:
        return f"ShardedFunction({len(self._sum.remote.keys)} shards, size={self.size})"


def _digests(part: _Part) -> dict[str, str]:
    return Fingerprint(part).parts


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


def _current_client() -> Any:
    try:
        return require("distributed").get_client()
    except ValueError:
        raise ValueError(
            "there is no Dask client; pass client=, or work within nsopt.study.cluster(address)"
        ) from None


class _Part:
    """One term as a function of the whole x, although it may read only some of the variables."""

    def __init__(self, term: Any, layout: Layout, name: str) -> None:
        if isinstance(term, Expression | Real):
            # The term of a shard without rows is a constant, which alone could not be split.
            term = split(0 * layout.variables[0].reshape(-1)[0] + term)
            if unlisted := [v for v in term.variables if v not in layout]:
                raise ValueError(f"{name} reads {unlisted[0]}, which is not among the variables")
        if not isinstance(term, DCFunction):
            raise TypeError(f"{name} must be an expression or a DCFunction, not {term!r:.60}")
        self.function: DCFunction = term
        self.index = np.arange(layout.size)
        if term.variables and all(v in layout for v in term.variables):
            self.index = np.concatenate([self.index[layout.span(v)] for v in term.variables])
        elif term.size not in (None, layout.size):
            raise ValueError(f"{name} takes an x of size {term.size}, not {layout.size}")

    @property
    def is_convex(self) -> bool:
        return bool(self.function.is_convex)

    def evaluate(self, x: Floats) -> Evaluation:
        at = self.function.evaluate(x[self.index])
        g1, g2 = np.zeros((2, len(x)))
        g1[self.index], g2[self.index] = at.g1, at.g2
        if self.is_convex:  # f2 must vanish, even if the term came split in another way
            return Evaluation(at.f, at.f, g1 - g2, 0.0, np.zeros(len(x)))
        return at._replace(g1=g1, g2=g2)


class _Sum:
    """Adds the terms, always in one order, so that it does not matter where they are."""

    def __init__(self, layout: Layout, local: _Part, remote: _Remote) -> None:
        self.layout, self.local, self.remote = layout, local, remote
        self._last: tuple[bytes, list[Evaluation]] = b"", []

    def flat(self, x: Any) -> Floats:
        """A point that is given as an array, or as values by variable."""
        point = self.layout.pack(x) if isinstance(x, dict) else np.array(x, dtype=float, ndmin=1)
        if point.shape != (self.layout.size,):
            raise ValueError(f"x has shape {point.shape}, not ({self.layout.size},)")
        return point

    def evaluate(self, x: Floats) -> Evaluation:
        point, terms = self._last
        if point != x.tobytes():  # f1 and f2 at one point share a round trip
            terms = [self.local.evaluate(x), *self.remote.ask(methodcaller("evaluate", x))]
            self._last = x.tobytes(), terms
        return Evaluation._make(sum(column) for column in zip(*terms, strict=True))

    def f1(self, x: Floats) -> tuple[float, Floats]:
        return self.evaluate(x)[1:3]

    def f2(self, x: Floats) -> tuple[float, Floats]:
        return self.evaluate(x)[3:]


class _Remote:
    """The terms on the workers.

    Questions are broadcast, not submitted as tasks: the scheduler may move a task's data to an
    idle worker. A copy made by pickling works for as long as the original is kept.
    """

    def __init__(self, client: Any, timeout: float) -> None:
        self.client, self.address, self.timeout = client, client.scheduler.address, timeout
        self.keys: list[str] = []
        self.futures: list[Any] = []

    @contextmanager
    def stopping(self) -> Iterator[Group]:
        """A group for work on the workers, which ends there if this block is interrupted."""
        from nsopt._parallel import Group

        group = Group()
        try:
            yield group
        except BaseException:
            group.stop_on(self.client)
            raise

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"client": None, "futures": []}

    def build(self, builder: _Builder, shards: list[Any]) -> None:
        from dask.delayed import Delayed

        prefix = f"nsopt-shard-{uuid.uuid4().hex}"
        self.client.wait_for_workers(1, timeout=self.timeout)
        for number, shard in enumerate(shards):
            source = self.client.compute(shard) if isinstance(shard, Delayed) else shard
            self.keys.append(f"{prefix}-{number}")
            self.futures.append(self.client.submit(builder, source, number, key=self.keys[-1]))
        while not all(future.status == "finished" for future in self.futures):
            self._check_futures()
            self.client.wait_for_workers(1, timeout=self.timeout)  # They may all have gone.
            time.sleep(_POLL)

    def ask(self, question: Callable[[_Part], Any]) -> list[Any]:
        """Every term's answer, in order."""
        self.client = self.client or require("distributed").get_client(self.address)
        deadline = math.inf
        while True:
            answers = self._broadcast(question)
            missing = [number for number, key in enumerate(self.keys) if key not in answers]
            if not missing:
                return [answers[key] for key in self.keys]
            deadline = min(deadline, time.monotonic() + self.timeout)
            self._check_futures()
            if time.monotonic() > deadline:
                raise ConnectionError(
                    f"shard {missing[0]} was lost with its worker, and was not rebuilt within "
                    f"{self.timeout:g} s"
                )
            time.sleep(_POLL)

    def _broadcast(self, question: Callable[[_Part], Any]) -> dict[str, Any]:
        if self.client.status != "running":
            raise ConnectionError("the Dask client that holds the shards is closed")
        with self.stopping() as group:
            asked = functools.partial(group.run, question)
            replies = self.client.run(_answer, self.keys, asked, on_error="return")
        answers: dict[str, Any] = {}
        for reply in replies.values():
            if isinstance(reply, dict):
                answers |= reply
            elif not isinstance(reply, OSError):  # that is a worker's death, which `ask` handles
                raise reply
        for number, key in enumerate(self.keys):
            if isinstance(error := answers.get(key), BaseException):
                error.add_note(f"in shard {number}")
                raise error
        return answers

    def _check_futures(self) -> None:
        for number, future in enumerate(self.futures):
            if future.status == "error":
                error = future.exception()
                error.add_note(f"in building shard {number}")
                raise error
            if future.status == "cancelled":
                raise ConnectionError(
                    f"shard {number} was lost with its worker, and Dask cannot rebuild it; pass "
                    "shards as file names or delayed values, which it can"
                )


class _Builder:
    """Makes a term on a worker. As an object, its parts are hidden from Dask's search for tasks."""

    def __init__(self, term: Callable[..., Any], variables: list[Variable], group: Group) -> None:
        self.term, self.variables, self.group = term, variables, group

    def __call__(self, shard: Any, number: int) -> Any:
        return self.group.run(self._build, shard, number)

    def _build(self, shard: Any, number: int) -> _Part:
        term, layout = self.term(shard, *self.variables), Layout(self.variables)
        part = _Part(term, layout, f"the term of shard {number}")
        if part.function.variables:  # compile now: a solver's clock would run on while it waited
            part.evaluate(np.zeros(layout.size))
        return part


async def _answer(
    keys: list[str], question: Callable[[_Part], Any], dask_worker: Any
) -> dict[str, Any]:
    """On a worker: ask the terms that it holds, in threads, so that it stays responsive."""
    held = {key: dask_worker.data[key] for key in keys if key in dask_worker.data}
    calls = [asyncio.to_thread(question, part) for part in held.values()]
    answers = await asyncio.gather(*calls, return_exceptions=True)
    return dict(zip(held, map(_sendable, answers), strict=True))


def _sendable(answer: Any) -> Any:
    """An exception that does not survive pickling would break the connection, and be lost."""
    if isinstance(answer, BaseException):
        try:
            pickle.loads(pickle.dumps(answer))
        except Exception:
            return RuntimeError(f"{type(answer).__name__}: {answer}")
    return answer
