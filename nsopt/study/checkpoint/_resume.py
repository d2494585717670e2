"""A study's use of its checkpoint: are the stored runs current, and where did they leave off?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nsopt.study._format import damage_reported
from nsopt.study._run import Job, Run
from nsopt.study.checkpoint._file import SEEDS, Checkpoint, Draws
from nsopt.study.checkpoint._replay import change_in, is_own
from nsopt.study.distributed import execute, is_in_turn
from nsopt.study.identity import Generators, Inputs, changed_inputs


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
        yield from self._changed_inputs(checkpoint)
        yield from self._changed_steps(checkpoint)

    def _changed_inputs(self, checkpoint: Checkpoint) -> Iterator[str]:
        """A run's files and variables are looked at where runs are made, as on a cluster."""
        runs = [run for run in checkpoint.finished.values() if run.inputs]
        read = [run.inputs for run in runs if run.inputs]
        if names := sorted({name for each in read for name in each.read}):
            job = replace(self._jobs[runs[0].key], method=None, notes_inputs=False)
            [look] = execute([_Look(**vars(job), names=names)], *self._where)
            if look.inputs is None:
                yield f"what its runs read cannot be confirmed ({look.error})"
                return
            for number, name in changed_inputs(read, look.inputs):
                problem, method, _ = runs[number].key
                yield f"{name} differed when {method!r} ran on {problem!r}"
        with damage_reported(f"{checkpoint.path}: line 1"):
            posed = Inputs(**checkpoint.header["inputs"])
        for _, name in changed_inputs([posed, *read], Inputs.now(posed.read)):
            yield f"{name} differed when its problems were first evaluated"

    def _changed_steps(self, checkpoint: Checkpoint) -> Iterator[str]:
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


@dataclass(frozen=True, eq=False)
class _Look(Job):
    """Takes the place of a run, and only reports what it would read under these names."""

    names: Sequence[str] = ()

    def _made(self, guarded: AbstractContextManager[None]) -> Run:
        return Run(*self.key, None, inputs=Inputs.now(self.names))
