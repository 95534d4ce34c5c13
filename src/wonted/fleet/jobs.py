"""Which files make which machine's job, and how a worker runs one."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wonted.detector import Detector
from wonted.errors import WontedError
from wonted.reading.files import PACKINGS, readable_files
from wonted.store.export import ExportedTask

Verb = Literal["learn", "check"]
type Summary = dict[str, Any]
"""Plain JSON values."""


@dataclass(frozen=True)
class Job:
    verb: Verb
    task: str
    files: list[Path]
    options: Mapping[str, Any]
    exported: ExportedTask | None = field(default=None, repr=False)
    """The task as the store has it, if it does."""

    def run(self, detector: Detector) -> Summary:
        if self.verb == "learn":
            receipt = detector.learn(self.task, self.files, **self.options)
            lesson = receipt.lessons[self.task]
            return {"taught": lesson.count if lesson else 0, "notes": receipt.notes[self.task]}
        result = detector.check(self.files, self.task, **self.options)
        peak = np.fmax.reduce(result.scores)
        return {"peak": None if np.isnan(peak) else float(peak), **result.to_dict()}


def run_detached(job: Job) -> tuple[Summary, ExportedTask | None]:
    """Run a job away from the store. A task that learned something is sent back."""
    detector = Detector()
    if job.exported is not None:
        job.exported.put(detector.store)
    summary = job.run(detector)
    changed = summary.get("taught")
    return summary, ExportedTask.of(detector.store, detector.task(job.task)) if changed else None


def files_by_task(folder: Path, task_from: str | None) -> dict[str, list[Path]]:
    """A task for each file or subfolder, or for each name that `task_from` finds in their paths."""
    if not folder.is_dir():
        raise WontedError(f"There is no folder {folder}. Give one with a file for each machine.")
    try:
        pattern = None if task_from is None else re.compile(task_from)
    except re.error as error:
        raise WontedError(f'--task-from "{task_from}" is no regular expression: {error}.') from None

    folder, tasks = folder.absolute(), defaultdict(list)
    for file in readable_files(folder):
        tasks[_name(file.relative_to(folder), pattern)].append(file)
    if not tasks:
        raise WontedError(f"{folder} holds no tables and no photos. Name another folder.")
    if nameless := tasks.pop(None, None):
        raise WontedError(
            f'--task-from "{task_from}" finds no name in {nameless[0].relative_to(folder)}.'
            " Change the pattern, or move that file out of the folder."
        )
    return {name: files for name, files in tasks.items() if name}


def _name(path: Path, pattern: re.Pattern[str] | None) -> str | None:
    if pattern is not None:
        found = pattern.search(path.as_posix())
        return (found and found[min(pattern.groups, 1)]) or None
    if len(path.parts) > 1:
        return path.parts[0]
    return (path.with_suffix("") if path.suffix.lower() in PACKINGS else path).stem
