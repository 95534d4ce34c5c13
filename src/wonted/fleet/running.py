"""Dispatching a fleet's jobs, and storing their results."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from wonted.detector import Detector
from wonted.errors import WontedError, check_name
from wonted.fleet.jobs import Job, Summary, Verb, run_detached
from wonted.fleet.workers import Finished
from wonted.incident import seriousness
from wonted.methods import DEFAULT_METHOD, build_method
from wonted.methods.protocol import Shared
from wonted.store.export import ExportedTask
from wonted.store.records import Task
from wonted.store.run_state import ProcessedFiles, fingerprint
from wonted.tasks.kinds import kind_of

# A commit costs a tenth of a small job, and a run that is killed loses only this much work.
WRITE_SECONDS = 0.2

type Workers = Callable[[Callable[[Job], Any], Iterable[Job]], Finished[Job]]


@dataclass(frozen=True)
class Outcome:
    task: str
    state: Literal["done", "skipped", "failed"]
    summary: Summary
    """For a failure, it holds only the `error`."""

    @property
    def worst(self) -> Summary | None:
        """The most severe of its incidents."""
        return max(self.summary.get("incidents", ()), key=seriousness, default=None)

    def rank(self) -> tuple[Any, ...]:
        """Sorts the machines with the worst first."""
        severity, peak = (
            seriousness(self.worst) if self.worst else (-1, self.summary.get("peak") or 0)
        )
        return -severity, -peak, self.task


class Fleet:
    """One run of `learn` or `check` over many tasks."""

    def __init__(self, detector: Detector, verb: Verb, options: Mapping[str, Any]) -> None:
        self._detector, self._store = detector, detector.store
        self._verb, self._options = verb, options
        self._processed = ProcessedFiles(detector.store, f"fleet {verb}")
        self._input_fingerprints: dict[str, str] = {}

    def run(self, files: Mapping[str, list[Path]], workers: Workers) -> Iterator[Outcome]:
        """An outcome for each task, as soon as it is in the store."""
        not_run: list[Outcome] = []
        serial: list[Job] = []

        def parallel() -> Iterator[Job]:
            for name in files:
                job = Job(self._verb, name, files[name], self._options)
                try:
                    task = self._task_of(job)
                    self._input_fingerprints[name] = fingerprint(
                        job.files, sorted(self._options.items())
                    )
                    if (
                        summary := self._processed.outcome(name, self._fingerprint(name))
                    ) is not None:
                        not_run.append(Outcome(name, "skipped", summary))
                    elif self._shares_state(job, task):
                        serial.append(job)
                    else:
                        yield (
                            replace(job, exported=ExportedTask.of(self._store, task))
                            if task
                            else job
                        )
                except (WontedError, OSError) as error:
                    not_run.append(_failure(job, error))

        for batch in _batches(workers(run_detached, parallel())):
            with self._store.transaction(write=True):
                outcomes = [self._finish(job, future.result) for job, future in batch]
            yield from outcomes
        yield from not_run
        for job in serial:
            yield self._finish(job, partial(self._run_here, job))

    def _task_of(self, job: Job) -> Task | None:
        """None for a task that this run will create."""
        check_name(job.task)
        return (self._detector.task if job.verb == "check" else self._store.task)(job.task)

    def _shares_state(self, job: Job, task: Task | None) -> bool:
        """Such a task cannot be parted from the others of its group, so it is run here."""
        if task is not None and task.group.startswith("shared/"):
            return True
        method = self._options.get("method") or DEFAULT_METHOD
        return method != DEFAULT_METHOD and isinstance(
            build_method(method, kind_of(job.files), {}), Shared
        )

    def _run_here(self, job: Job) -> tuple[Summary, None]:
        return job.run(self._detector), None

    def _finish(
        self, job: Job, result: Callable[[], tuple[Summary, ExportedTask | None]]
    ) -> Outcome:
        try:
            summary, exported = result()
        except Exception as error:  # whatever went wrong for this machine, the others go on
            return _failure(job, error)
        with self._store.transaction(write=True):
            if exported is not None:
                if self._store.task(job.task) != (job.exported and job.exported.task):
                    return _failure(job, WontedError("The task was changed meanwhile. Run again."))
                exported.put(self._store)
            self._processed.put(job.task, self._fingerprint(job.task), summary)
        return Outcome(job.task, "done", summary)

    def _fingerprint(self, name: str) -> str:
        """A job is skipped while its files, its options and its task stay as they were."""
        revision = self._store.revision(name) if self._verb == "check" else self._store.task(name)
        return fingerprint((), self._input_fingerprints[name], revision)


def _batches(finished: Finished[Job]) -> Iterator[list[tuple[Job, Future[Any]]]]:
    """What finishes close together is written together."""
    batch, written = [], -math.inf
    for each in finished:
        batch.append(each)
        if time.monotonic() - written > WRITE_SECONDS:
            yield batch
            batch, written = [], time.monotonic()
    if batch:
        yield batch


def _failure(job: Job, error: Exception) -> Outcome:
    cause = str(error) if isinstance(error, WontedError | OSError) else repr(error)
    if isinstance(error, BrokenExecutor):
        cause = "Its worker died, perhaps for lack of memory. Try it alone, or a part of it."
    return Outcome(job.task, "failed", {"error": cause})
