"""A checkpoint: a line that identifies the study, and then a line for each finished run."""

from __future__ import annotations

import json
import os
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nsopt._checks import check_count
from nsopt._files import replacing
from nsopt.study import _format
from nsopt.study._run import Key, Run
from nsopt.study.identity import Inputs, States

_VERSION = _format.VERSIONS[_format.CHECKPOINT]
_SAME = 1e-11  # relative; machines differ by less, as they sum in different orders

Digests = dict[str, dict[str, str]]
"""The parts of each method's and each problem's `Fingerprint`, and the `SEEDS`."""
SEEDS = "the global generators"

_grown_from: dict[tuple[Path, str, str, str | None], set[str]] = defaultdict(set)
"""By checkpoint, owner, part and digest: the digests that the part had before the runs in this
process changed it."""


class Draws(NamedTuple):
    """The generators that a run drew from, before and after it."""

    before: States
    after: States
    seeds: dict[str, str]
    """The digests that the global ones among them had when `compare` was called."""


@dataclass(frozen=True)
class Checkpoint:
    """What a file held when it was read."""

    path: Path
    header: Mapping[str, Any]
    runs: dict[Key, Run]
    """Of a run that was made again, the last."""
    draws: dict[Key, Draws]
    """In the order in which the runs were made."""
    length: int
    """The bytes of its whole lines. A process may have died while it wrote one more."""

    @property
    def finished(self) -> dict[Key, Run]:
        """The runs that did not fail."""
        return {key: run for key, run in self.runs.items() if run.result is not None}

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        with path.open("rb") as file:
            first = file.readline()
            header, runs, length = _format.decode(first, _format.CHECKPOINT, path), {}, len(first)
            draws: dict[Key, Draws] = {}
            with _format.damage_reported(f"{path}: line 1"):
                starts = check_count("n_starts", header["settings"]["n_starts"])
                sizes = {name: parts["size"] for name, parts in header["problems"].items()}
                methods = header["methods"].keys()
            for number, line in enumerate(file, start=2):
                if not line.endswith(b"\n"):
                    break
                length += len(line)
                if line.isspace():
                    continue
                with _format.damage_reported(f"{path}: line {number}"):
                    run = _format.read_run(record := json.loads(line))
                    if "inputs" in record:
                        run = replace(run, inputs=Inputs(**record["inputs"]))
                    draws.pop(run.key, None)
                    if "draws" in record:
                        draws[run.key] = Draws(**record["draws"])
                    if run.problem not in sizes or run.method not in methods or run.start >= starts:
                        raise ValueError(f"the run {run.key} is of another study")
                    if run.result is not None and run.result.x.shape != (sizes[run.problem],):
                        raise ValueError("its x has the wrong length")
                runs[run.key] = run
        return cls(path, header, runs, draws, length)

    @classmethod
    def resume(
        cls, path: Path, header: Mapping[str, Any], changes: Callable[[Checkpoint], Iterator[str]]
    ) -> Checkpoint:
        """That of this study, ready to be added to. If there is none, begin one.

        `changes` tells what else differs, and is asked only if the headers agree.
        """
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            with replacing(path) as draft:
                stamp = _format.stamp(_format.CHECKPOINT, _VERSION)
                draft.write_bytes(_format.encode(stamp | dict(header)))
        stored = cls.read(path)
        with _format.damage_reported(f"{path}: line 1"):
            difference = next(_differences(stored, _format.plain(header)), None)
        if difference := difference or next(changes(stored), None):
            raise ValueError(
                f"{path}: this is the checkpoint of another study: {difference}. Restore that, or "
                "name another checkpoint. Study.from_checkpoint reads this one"
            )
        with path.open("r+b") as file:
            file.truncate(stored.length)
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":
                file.write(b"\n")
        return stored

    def append(self, run: Run, draws: Draws | None) -> None:
        """Add a run, so that it outlasts the process and the machine."""
        record = _format.run_record(run, _VERSION)
        if run.inputs:
            record["inputs"] = vars(run.inputs)
        line = _format.encode(record | {"draws": draws._asdict()} if draws else record)
        with self.path.open("ab") as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def own_changes_noted(path: Path, digests: Callable[[], Digests]) -> Iterator[Digests]:
    """Yields the digests as they are now. What changes within the block, such as a method's
    counter or cache, is the study's own doing, and will not keep it from resuming."""
    before = digests()
    try:
        yield before
    finally:
        with suppress(Exception):  # A cluster that holds a problem may be gone.
            for owner, after in digests().items():
                for part, was in before[owner].items():
                    if after.get(part) != was:
                        earlier = {was, *_grown_from[path.resolve(), owner, part, was]}
                        _grown_from[path.resolve(), owner, part, after.get(part)] |= earlier


def _differences(checkpoint: Checkpoint, wanted: Mapping[str, Any]) -> Iterator[str]:
    stored, path = checkpoint.header, checkpoint.path
    if stored["version"] < _VERSION:
        yield "an earlier nsopt made its runs"
    for name, now in wanted["code"].items():
        if (was := stored["code"].get(name)) != now:
            yield f"{name} was {was}, and is now {now}"
    for name in wanted["settings"] | stored["settings"]:
        was, now = stored["settings"].get(name), wanted["settings"].get(name)
        if was != now:
            yield f"{name} was {was!r}, and is now {now!r}"
    for kind in ("problems", "methods"):
        for name in sorted(stored[kind].keys() ^ wanted[kind].keys()):
            yield f"{name!r} was {'not ' * (name in wanted[kind])}among its {kind}"
    for name, parts in wanted["problems"].items():
        for part, numbers in parts.items():
            if not _agree(stored["problems"][name][part], numbers):
                yield f"the problem {name!r} differed in its {part}"
    # A global generator counts only if a run drew from it, and as the first such run found it.
    seeds = ChainMap(*(each.seeds for each in checkpoint.draws.values()))
    for owner, parts in wanted["digests"].items():
        for part, was in (seeds if owner == SEEDS else stored["digests"][owner]).items():
            now = parts.get(part)
            if was != now and was not in _grown_from.get((path.resolve(), owner, part, now), ()):
                if owner == SEEDS:
                    yield f"its runs drew from {part}, which was not seeded as it is now"
                itself = "had other options, other data or other code"
                yield f"{owner} used another {part}" if part else f"{owner} {itself}"


def _agree(stored: Any, wanted: Any) -> bool:
    """Whether two lists of numbers differ at most as those from two machines might."""
    a, b = np.array(stored, dtype=float), np.array(wanted, dtype=float)
    return a.shape == b.shape and np.allclose(a, b, rtol=_SAME, atol=0, equal_nan=True)
