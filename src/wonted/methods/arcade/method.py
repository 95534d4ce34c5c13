"""What `method="arcade"` is for every kind of data: its options, its prior, and task after task."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import ClassVar

from wonted.arrays import Arrays, Floats
from wonted.errors import WontedError
from wonted.methods import Kind
from wonted.methods.arcade.learner import Learner
from wonted.methods.arcade.prior import SERIES_BACKBONES, Prior
from wonted.methods.device import scoring_device
from wonted.methods.protocol import Learned, Lesson

LARGEST_PRIOR_MB = 200


@dataclass(frozen=True)
class Arcade[Examples](ABC):
    """Tasks of one kind that have the same prior share one network."""

    kind: ClassVar[Kind]

    prior: bytes | str | PathLike[str] | None = None
    """A file from `wonted meta-train`, or None for the one that is shipped. A path is replaced by
    the file's bytes, so a task outlives both its file and any change to the shipped one."""
    device: str = "auto"

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", self._content)

    @property
    def group(self) -> str:
        return hashlib.sha256(self._content).hexdigest()

    @cached_property
    def loaded(self) -> Prior:
        """The prior, if it suits this kind of data."""
        prior = _read(self._content, self.device)
        its_kind = "series" if prior.design.backbone in SERIES_BACKBONES else "images"
        if its_kind != self.kind:
            raise WontedError(
                f"The prior was meta-trained on {its_kind}, and this task holds {self.kind}."
                " Give another, or leave it out to use the one that is shipped."
            )
        return prior

    @property
    def learner(self) -> Learner:
        return self.loaded.learner

    def learn(self, lessons: Sequence[Lesson[Examples]]) -> Learned[Floats]:
        """Learn task after task, from nothing."""
        state: Arrays = {}
        held_out, resolution = {}, math.inf
        for task in dict.fromkeys(lesson.task for lesson in lessons):
            learned = self.extend(state, [lesson for lesson in lessons if lesson.task == task])
            state, resolution = learned.state, min(resolution, learned.resolution)
            held_out[task] = learned.held_out[task]
        return Learned(state, held_out, resolution)

    @abstractmethod
    def extend(self, state: Arrays, lessons: Sequence[Lesson[Examples]]) -> Learned[Floats]:
        """Add the task of these lessons to `state`, which may be empty."""

    @cached_property
    def _content(self) -> bytes:
        if isinstance(self.prior, bytes):
            return self.prior
        if self.prior is None:
            return (files(__package__) / "priors" / f"{self.kind}.safetensors").read_bytes()
        return prior_content(self.prior)


def prior_content(file: str | PathLike[str]) -> bytes:
    """The bytes of a file that is small enough to be a prior."""
    path = Path(file) if isinstance(file, str | PathLike) else None
    if path is None or not path.is_file() or path.stat().st_size > LARGEST_PRIOR_MB * 10**6:
        raise WontedError(
            f"The prior {file} is not a file of at most {LARGEST_PRIOR_MB} MB."
            " Give one that `wonted meta-train` wrote."
        )
    return path.read_bytes()


@lru_cache(maxsize=4)  # A store's many tasks have few priors between them.
def _read(content: bytes, device: str) -> Prior:
    prior = Prior.from_bytes(content)
    prior.learner.protocol = "alone"  # However it was trained: no user's batch is half one class.
    prior.learner.eval().to(scoring_device(device))
    return prior
