"""A study's use of its checkpoint: are the stored runs current, and where did they leave off?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nsopt.study._run import Job, Run
from nsopt.study.checkpoint._file import SEEDS, Checkpoint, Draws
from nsopt.study.checkpoint._replay import change_in, is_own
from nsopt.study.distributed import execute, is_in_turn
from nsopt.study.identity import Generators


class Resumed:
    """A checkpoint whose runs are this study's. The runs that it lacks go on from the state in
    which the others left the random generators, as if the study had never stopped."""

    def __init__(
        self,
        path: Path,
        header: Mapping[str, Any],
        jobs: list[Job],
        n_jobs: int | None,
        must_isolate: bool,
    ) -> None:
        self._jobs, self._where = {job.key: job for job in jobs}, (n_jobs, must_isolate)
        methods = {job.key[1]: job.method for job in jobs}
        self._foreign = {name: each for name, each in sorted(methods.items()) if not is_own(each)}
        self._generators = Generators(self._foreign.values())
        self._seeds = header["digests"][SEEDS]
        self.checkpoint = Checkpoint.resume(path, header, self._changes)
        if self._jobs.keys() - self.checkpoint.finished.keys():
            for draws in self.checkpoint.draws.values():
                self._generators.restore(draws.after)
        self._states = self._generators.states()

    def append(self, run: Run) -> None:
        """Add the run that has just ended. Where runs overlap, their draws cannot be told apart."""
        draws = None
        if self._foreign and is_in_turn(*self._where):
            before, after = self._states, self._generators.states()
            drawn = [name for name in after if after[name] != before[name]]
            if drawn and run.method in self._foreign:
                parts = before, after, self._seeds
                draws = Draws(*({k: part[k] for k in drawn if k in part} for part in parts))
            self._states = after
        self.checkpoint.append(run, draws)

    def _changes(self, checkpoint: Checkpoint) -> Iterator[str]:
        """What replays show. They leave the generators as they were."""

        def make(job: Job) -> Run:
            if draws := checkpoint.draws.get(job.key):
                self._generators.restore(draws.before)
            [run] = execute([job], *self._where)
            return run

        done, states = checkpoint.finished.values(), self._generators.states()
        for method in self._foreign:
            runs = [run for run in done if run.method == method]
            try:
                change = runs and change_in(runs, self._jobs, make)
            finally:
                self._generators.restore(states)
            if change:
                yield change
