"""Refuse, before it is begun, what cannot fit in the memory that this process may use."""

import functools
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


class TooLarge(MemoryError, ValueError):
    """A problem needs more memory than there is."""


@functools.cache
def _memory() -> float:
    """The bytes of the machine, or fewer if a container, a job scheduler or ulimit says so."""
    limits = [psutil.virtual_memory().total]
    if sys.platform != "win32":
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])  # It is −1 if there is none.
    for file in _limit_files():
        with suppress(OSError, ValueError):  # A group without a limit has no file, or says "max".
            limits.append(int(file.read_text()))
    return float(min(limit for limit in limits if limit > 0))


def _limit_files() -> Iterator[Path]:
    """The files that may hold a limit of this process's Linux control group, or of one above it.

    psutil does not read these. A container often sees its own group at the top of the tree.
    """
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            for folder in (group, *group.parents):
                if not controllers:  # version 2
                    yield _GROUPS / folder / "memory.max"
                elif "memory" in controllers.split(","):  # version 1
                    yield _GROUPS / "memory" / folder / "memory.limit_in_bytes"


def room_for(size: float) -> int:
    """How many things of so many bytes fit."""
    return int(_memory() / size)


def check_room(what: str, count: float, size: float) -> None:
    """Raise `TooLarge` unless so many entries of so many bytes fit."""
    if count > room_for(size):
        raise TooLarge(
            f"{what} is too large: its {count:.3g} entries need about {count * size / 1e9:.3g} GB, "
            f"and this process may use {_memory() / 1e9:.3g} GB"
        )
