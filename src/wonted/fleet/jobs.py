"""One machine's share of the work, as it is sent to a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from wonted.detector import Detector
from wonted.store.parcel import Parcel

Verb: TypeAlias = Literal["learn", "check"]
Summary: TypeAlias = dict[str, Any]
"""Plain JSON values."""


@dataclass(frozen=True)
class Job:
    verb: Verb
    task: str
    files: list[Path]
    options: Mapping[str, Any]
    parcel: Parcel | None = field(default=None, repr=False)
    """The task as the store has it, if it does."""

    def run(self, detector: Detector) -> Summary:
        if self.verb == "learn":
            receipt = detector.learn(self.task, self.files, **self.options)
            lesson = receipt.lessons[self.task]
            return {"taught": lesson.count if lesson else 0, "notes": receipt.notes[self.task]}
        result = detector.check(self.files, self.task, **self.options)
        peak = np.fmax.reduce(result.scores)
        return {"peak": None if np.isnan(peak) else float(peak), **result.to_dict()}


def work(job: Job) -> tuple[Summary, Parcel | None]:
    """Run a job away from the store. A task that learned something is sent back."""
    detector = Detector()
    if job.parcel is not None:
        job.parcel.put(detector.store)
    summary = job.run(detector)
    changed = summary.get("taught")
    return summary, Parcel.of(detector.store, detector.task(job.task)) if changed else None
