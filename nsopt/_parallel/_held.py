"""Objects that are built on the workers of a Dask cluster, stay there, and answer questions."""

from __future__ import annotations

import asyncio
import functools
import math
import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from nsopt._parallel._stopping import Group
from nsopt._work import check_limit

_T = TypeVar("_T")
_POLL = 0.1  # So many seconds pass between attempts while Dask rebuilds a shard.


class Held:
    """``make(shard, number)`` for each shard, on the worker that has it.

    Questions are broadcast, not submitted as tasks: the scheduler may move a task's data to an
    idle worker. A copy made by pickling works for as long as the original is kept.
    """

    def __init__(
        self, make: Callable[[Any, int], Any], shards: list[Any], client: Any, timeout: float
    ) -> None:
        self.client, self.address, self.timeout = client, client.scheduler.address, timeout
        self.keys: list[str] = []
        self.futures: list[Any] = []
        leave_the_pool()
        with self._stopping() as group, released_on_error(self.futures):
            self._build(_Builder(make, group), shards)

    @contextmanager
    def _stopping(self) -> Iterator[Group]:
        """A group for work on the workers, which ends there if this block is interrupted."""
        group = Group()
        try:
            yield group
        except BaseException:
            group.stop_on(self.client)
            raise

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"client": None, "futures": []}

    def _build(self, builder: _Builder, shards: list[Any]) -> None:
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
            time.sleep(_POLL / 10)

    def ask(self, question: Callable[[Any], _T]) -> list[_T]:
        """Every object's answer, in order. A run's time limit ends the wait for a lost one."""
        from distributed import get_client

        self.client = self.client or get_client(self.address)
        deadline = math.inf
        answers: dict[str, Any] = {}
        while True:
            answers |= self._broadcast(question, [key for key in self.keys if key not in answers])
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
            check_limit()
            time.sleep(_POLL)

    def forget(self, name: str) -> None:
        """Drop an entry of each object's ``memory``, without waiting."""
        if self.client is not None and self.client.status == "running":
            self.client.loop.add_callback(self._forget, name)

    async def _forget(self, name: str) -> None:
        with suppress(Exception):  # The cluster may have gone, and the entries with it.
            question = functools.partial(_drop, name)
            await self.client.run(_answer, self.keys, question, on_error="ignore")

    def _broadcast(self, question: Callable[[Any], Any], keys: list[str]) -> dict[str, Any]:
        if self.client.status != "running":
            raise ConnectionError("the Dask client that holds the shards is closed")
        with self._stopping() as group:
            asked = functools.partial(group.run, question)
            replies = self.client.run(_answer, keys, asked, on_error="return")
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


@contextmanager
def released_on_error(futures: list[Any]) -> Iterator[None]:
    """The client keeps a future's error, whose traceback would keep the data there for ever."""
    try:
        yield
    except BaseException:
        for future in futures:
            future.release()
        raise


def current_client() -> Any:
    """Dask's default client, or None if there is none or Dask is not installed."""
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def leave_the_pool() -> None:
    """A task that is about to wait for other tasks must not keep its worker's thread from them."""
    from distributed import secede

    with suppress(ValueError, KeyError, AttributeError):  # This is no task, or has left already.
        secede()


class _Builder:
    """Runs on a worker. As an object, its parts are hidden from Dask's search for tasks."""

    def __init__(self, make: Callable[[Any, int], Any], group: Group) -> None:
        self.make, self.group = make, group

    def __call__(self, shard: Any, number: int) -> Any:
        return self.group.run(self.make, shard, number)


def _drop(name: str, held: Any) -> None:
    held.memory.pop(name, None)


async def _answer(
    keys: list[str], question: Callable[[Any], Any], dask_worker: Any
) -> dict[str, Any]:
    """On a worker: ask the objects that it holds, in threads, so that it stays responsive."""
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
