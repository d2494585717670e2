"""Ctrl-C for work in other threads, here or on Dask's workers. The signal reaches none of them."""

from __future__ import annotations

import ctypes
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

_POLL = 0.01  # The seconds between looks at whether the stopped tasks have ended.
_PATIENCE = 5.0  # The seconds to wait for a task on a cluster, which may be deep in C code.


class Stopped(KeyboardInterrupt):
    """Ends a task as Ctrl-C would, so that the same code cleans up after it."""


class Interruptible:
    """A block in which another thread can raise an exception, as soon as it is in Python code."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread: int | None = None

    def __enter__(self) -> None:
        self._thread = threading.get_ident()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._thread = None

    def interrupt(self, kind: type[BaseException]) -> None:
        """Only the first call counts, since a second could cut the cleaning up short."""
        with self._lock:
            if self._thread is not None:
                thread, self._thread = ctypes.c_ulong(self._thread), None
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(kind))


@dataclass
class _Task:
    group: Group
    block: Interruptible = field(default_factory=Interruptible)
    helpers: list[Callable[[], object]] = field(default_factory=list)


_running: dict[int, _Task] = {}
"""This process's tasks, by their threads."""
_stopped: set[Group] = set()


@dataclass(frozen=True)
class Group:
    """Tasks that are stopped together. Its copies in other processes are the same group."""

    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def run(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """What the function returns, or None if the group is stopped."""
        thread = threading.get_ident()
        task = _running[thread] = _Task(self)
        try:
            with suppress(Stopped), task.block:
                return None if self in _stopped else function(*arguments, **options)
        finally:
            del _running[thread]

    def stop(self, patience: float = float("inf")) -> None:
        """End its tasks in this process, wait for that, and let no more of them begin."""
        _stopped.add(self)
        deadline = time.monotonic() + patience
        while tasks := [task for task in list(_running.values()) if task.group == self]:
            for task in tasks:
                task.block.interrupt(Stopped)
                for helper in list(task.helpers):
                    helper()
            if time.monotonic() > deadline:
                return
            time.sleep(_POLL)

    def stop_on(self, client: Any) -> None:
        """`stop` on each worker of a Dask client."""
        with suppress(Exception):  # The cluster may be gone, and the caller has an error to report.
            client.run(self._stop_in_a_thread, on_error="ignore")

    async def _stop_in_a_thread(self) -> None:
        import asyncio

        await asyncio.to_thread(self.stop, _PATIENCE)


@contextmanager
def on_stop(helper: Callable[[], object]) -> Iterator[None]:
    """If this thread's task is stopped within the block, call `helper` to end its waiting."""
    task = _running.get(threading.get_ident())
    helpers = task.helpers if task else []
    helpers.append(helper)
    try:
        yield
    finally:
        helpers.remove(helper)
