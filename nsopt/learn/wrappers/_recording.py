"""Recording the warnings of one thread, which `warnings.catch_warnings` alone cannot do."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

_lock = threading.Lock()
_caught = ExitStack()  # It holds the process's own filters while any thread records.
_records: dict[int, list[list[Warning | str]]] = {}  # Each thread has a stack of open records.


@contextmanager
def recorded_warnings() -> Iterator[list[Warning | str]]:
    """A list that receives this thread's warnings, in place of their being shown."""
    thread = threading.get_ident()
    record: list[Warning | str] = []
    with _lock:
        if not _records:
            _caught.enter_context(warnings.catch_warnings(action="always", category=UserWarning))
            warnings.showwarning = partial(_record, warnings.showwarning)
        _records.setdefault(thread, []).append(record)
    try:
        yield record
    finally:
        with _lock:
            _records[thread].pop()
            if not _records[thread]:
                del _records[thread]
            if not _records:
                _caught.close()


def _record(show: Any, warning: Warning | str, *details: Any) -> None:
    if records := _records.get(threading.get_ident()):
        records[-1].append(warning)
    else:
        show(warning, *details)
