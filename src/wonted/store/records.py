"""The values that a store holds. A task is immutable: each command makes the next one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from wonted.arrays import Arrays
from wonted.errors import WontedError
from wonted.keywords import CHANNELS

Role = Literal["baseline", "correction"]
"""More normal data widens the baseline. A correction excuses one pattern, and nothing else."""
MODEL_OPTIONS = frozenset(CHANNELS)


@dataclass(frozen=True)
class Settings:
    """How a task is read, learned and judged. Option values are JSON values, tuples or bytes."""

    kind: Literal["series", "images"]
    method: str
    options: Mapping[str, Any] = field(default_factory=dict)
    """The method's options."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    threshold: float = 1.0
    """A multiple of the calibrated threshold. Scores are divided by it, so 1 stays the alarm."""
    model: Mapping[str, Any] = field(default_factory=dict)
    """What the user said of a series' channels: `kind`, `context` and `cycle`."""
    limits: tuple[str, ...] = ()
    """Comparisons that are always an incident, such as "Bearing > 90"."""


def as_typed(option: str, value: object) -> str:
    """The value of one of a task's settings, as a user would write it."""
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={item}" for name, item in value.items())
    if isinstance(value, tuple):
        return ("x" if option == "tiles" else ", ").join(map(str, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Material:
    """The examples of one lesson, in a form from which any method can learn them again."""

    arrays: Arrays
    count: int
    """Rows or images."""
    source: str
    """Where they came from, for people to read."""
    about: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that go with the arrays, such as the names of channels or files."""
    order: int = 0
    """The lesson's place among all in its store."""
    role: Role = "baseline"


@dataclass(frozen=True)
class LessonRecord:
    """One `learn` call."""

    number: int
    """Counted from 1 within its task. Undoing another lesson does not change it."""
    count: int
    """Rows or images."""
    source: str
    taught_at: str
    order: int = field(repr=False)
    about: Mapping[str, Any] = field(repr=False)
    digest: str = field(repr=False)
    """The checksum of its arrays, and their key in the store."""
    role: Role = "baseline"

    @property
    def key(self) -> str:
        return f"lesson/{self.digest}"


@dataclass(frozen=True)
class Fault:
    """Rows or photos that must alarm. They never train anything."""

    name: str
    count: int
    source: str
    added_at: str
    about: Mapping[str, Any] = field(repr=False)
    digest: str = field(repr=False)

    @classmethod
    def of(cls, name: str, material: Material, digest: str) -> Fault:
        return cls(name, material.count, material.source, timestamp_now(), material.about, digest)

    @property
    def key(self) -> str:
        return f"fault/{self.digest}"

    @property
    def title(self) -> str:
        """Its name, and the day on which it happened or else was added: "cavitation, 5 March"."""
        day = datetime.fromisoformat(self.about.get("began") or self.added_at)
        return f"{self.name}, {day.day} {day:%B}"


@dataclass(frozen=True)
class Task:
    """One named thing to watch: its settings and its lessons, in order."""

    name: str
    settings: Settings
    group: str = field(repr=False)
    """Tasks with the same key share one learned state."""
    lessons: tuple[LessonRecord, ...] = ()
    replaced: Task | None = field(default=None, repr=False)
    """What this task was before it was started afresh."""
    faults: tuple[Fault, ...] = ()

    @property
    def baseline(self) -> tuple[LessonRecord, ...]:
        return tuple(lesson for lesson in self.lessons if lesson.role == "baseline")

    @property
    def corrections(self) -> tuple[LessonRecord, ...]:
        return tuple(lesson for lesson in self.lessons if lesson.role == "correction")

    @property
    def corrections_and_faults(self) -> tuple[LessonRecord | Fault, ...]:
        """The corrections and the known faults."""
        return (*self.corrections, *self.faults)

    def with_lesson(self, material: Material, digest: str, order: int) -> Task:
        number = self.lessons[-1].number + 1 if self.lessons else 1
        lesson = LessonRecord(
            number,
            material.count,
            material.source,
            timestamp_now(),
            order,
            material.about,
            digest,
            material.role,
        )
        return replace(self, lessons=(*self.lessons, lesson))

    def lesson(self, number: int | None) -> LessonRecord:
        """The lesson with that number, or the last."""
        for lesson in reversed(self.lessons):
            if number in (None, lesson.number):
                return lesson
        numbers = ", ".join(str(lesson.number) for lesson in self.lessons)
        raise WontedError(f'Task "{self.name}" has no lesson {number}. Its lessons are: {numbers}.')

    def without(self, lesson: LessonRecord) -> Task | None:
        """The task less one lesson. Without its only one, it is what it replaced, if anything."""
        rest = tuple(other for other in self.lessons if other != lesson)
        if rest or self.replaced is None:
            return replace(self, lessons=rest) if rest else None
        alike = self.replaced.settings.kind == self.settings.kind
        return replace(self.replaced, faults=self.faults) if alike else self.replaced


@dataclass(frozen=True)
class Cached:
    """A group's learned state, which can always be learned again from its lessons."""

    version: str
    """Of the code that learned it. State from any other version is not used."""
    state: Arrays
    calibrations: Mapping[str, Arrays]


def timestamp_now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
