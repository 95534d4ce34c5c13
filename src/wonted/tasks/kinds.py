"""What `Detector` needs from a kind of data. `wonted.series` and `wonted.images` provide it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

from wonted.arrays import Arrays
from wonted.errors import needs_extra
from wonted.methods import Kind, build_method
from wonted.store.records import Fault, LessonRecord, Material, Role, Settings

if TYPE_CHECKING:
    from wonted.result import Result


@dataclass(frozen=True)
class Taught:
    """A task as the store holds it: its settings, and its baseline lessons in order."""

    name: str
    settings: Settings
    lessons: Sequence[Material]


@dataclass(frozen=True)
class Fit:
    """What was learned from a group's lessons. The store caches it."""

    state: Arrays
    """The method's state, shared by the group."""
    calibrations: dict[str, Arrays]
    """Whatever else each task needs in order to score."""
    notes: dict[str, list[str]] = field(default_factory=dict)
    """For each task, sentences on what was understood, and on anything suspect."""


@dataclass(frozen=True)
class Judgement:
    """The role that a task gives a new lesson."""

    role: Role
    correction: Arrays = field(default_factory=dict)
    """What is kept of a correction."""
    notes: Sequence[str] = ()


class ReadyTask(Protocol):
    """A task that can score. Its corrections and known faults are kept apart from its baseline."""

    def judge_lesson(self, lesson: Material, role: Role | None) -> Judgement:
        """Take a lesson in the given `role`, or in the one that its alarms suggest."""

    def judge_fault(self, fault: Material) -> Arrays:
        """What is kept of a known fault, to tell when an incident is like it."""

    def with_corrections(
        self, corrections: Sequence[Arrays], faults: Sequence[tuple[Fault, Arrays]]
    ) -> Self:
        """The task with the arrays that `judge_lesson` and `judge_fault` returned."""

    def peak(self, fault: Material) -> float:
        """The score that decides whether a known fault alarms: it does from 1."""


class TaskCache(Protocol):
    """The tasks that a check may use, loaded only when they are asked for."""

    def settings(self) -> Mapping[str, Settings]:
        """Every task of this kind in the store."""

    def family(self, name: str) -> Mapping[str, Settings]:
        """The task of that name or, if there is none, the tasks split from one table as NAME/..."""

    def task(self, name: str) -> Any:
        """What the kind's `load` made of that task. It is kept until the task changes."""

    def calibration(self, name: str) -> Arrays:
        """A task's entry in `Fit.calibrations`, without the cost of loading the method's state."""

    def lessons(self, name: str) -> Sequence[Material]:
        """The baseline lessons."""


class TaskKind(Protocol):
    """Reading, learning and checking one kind of data."""

    VERSION: int
    """Raised when `fit` changes, so that stores learn again from their lessons."""
    READING_OPTIONS: frozenset[str]
    """The options of `learn` that are stored with the task as `Settings.reading`."""
    SELECTION_OPTIONS: frozenset[str]
    """The options of `learn`, `check` and `scan` that choose a part of one input."""

    def split_by_task(
        self, source: Any, name: str, cache: TaskCache, options: Mapping[str, Any]
    ) -> tuple[Mapping[str, Any], dict[str, Any]]:
        """The input of each task that one `learn` call teaches, and the options for all of them."""

    def read_lesson(
        self, source: Any, settings: Settings, selection: Mapping[str, Any], faulty: bool = False
    ) -> tuple[Settings, Material, list[str]]:
        """The settings with whatever a first lesson settles, the lesson, and notes on reading it.

        Settings that are settled already come back equal. Arrays named "around/..." are kept only
        with a correction or a known fault, whose examples are read as `faulty`.
        """

    def with_options(self, settings: Settings, options: Mapping[str, Any]) -> Settings:
        """The settings with any of `records.MODEL_OPTIONS` set, or an error if none applies."""

    def with_first_lesson(self, settings: Settings, first: LessonRecord | None) -> Settings:
        """The settings as they would be if `first` had been the first lesson, or before any."""

    def fit(self, method: Any, group: Sequence[Taught], state: Arrays | None = None) -> Fit:
        """Learn a group of tasks, usually of one, or add them to an `Extending` method's state."""

    def load(
        self, name: str, settings: Settings, method: Any, state: Arrays, calibration: Arrays
    ) -> ReadyTask:
        """A task that is ready to score."""

    def check(
        self, source: Any, name: str | None, cache: TaskCache, selection: Mapping[str, Any]
    ) -> Result:
        """Judge `source` against the named task or, without a name, the tasks that fit."""

    def scan(self, source: Any, options: Mapping[str, Any]) -> Result:
        """Judge `source` against itself."""


def task_kind(kind: Kind) -> TaskKind:
    """Imported on first use, so that listing tasks loads neither kind."""
    with needs_extra("photos", f"Working with {kind}"):
        return cast(TaskKind, import_module(f"wonted.{kind}"))


def kind_of(source: Any) -> Kind:
    from wonted.reading.image_sources import holds_images

    return "images" if holds_images(source) else "series"


def method_of(settings: Settings) -> Any:
    return build_method(settings.method, settings.kind, settings.options)


def version_of(settings: Settings, method: Any) -> str:
    """The tag of a cached state. Other code or other weights give another, and learn again."""
    weights = method.embedder.checksum if settings.kind == "images" else ""
    return f"{task_kind(settings.kind).VERSION}.{method.version}{weights}"
