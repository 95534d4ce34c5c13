"""What is learned from a task's lessons and known faults, and how that is kept as a cache."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from wonted.arrays import Arrays
from wonted.errors import WontedError
from wonted.methods.protocol import Extending
from wonted.store.codec import unpack
from wonted.store.records import Cached, Fault, LessonRecord, Material, Task
from wonted.store.tables import WHOLE_GROUP, Store
from wonted.tasks.kinds import ReadyTask, Taught, method_of, task_kind, version_of

NO_BLOBS: Mapping[str, bytes] = {}


def material(
    store: Store, task: Task, record: LessonRecord | Fault, new: Mapping[str, bytes] = NO_BLOBS
) -> Material:
    """The examples of a lesson or a known fault, from the store unless they are among `new`."""
    lesson = record if isinstance(record, LessonRecord) else None
    what = f"lesson {lesson.number}" if lesson else "a known fault"
    content = new.get(record.digest) or store.blob(record.digest, f'{what} of task "{task.name}"')
    found = Material(unpack(content), record.count, record.source, record.about)
    return replace(found, order=lesson.order, role=lesson.role) if lesson else found


def taught(store: Store, task: Task, new: Mapping[str, bytes]) -> Taught:
    return Taught(task.name, task.settings, [material(store, task, x, new) for x in task.baseline])


def learned_from(task: Task | None) -> object:
    """The parts of a task whose change means that it must be learned again."""
    if task is None or not task.baseline:
        return None
    return task.group, task.baseline, replace(task.settings, threshold=1, limits=())


def state_to_extend(store: Store, task: Task) -> Arrays | None:
    """The group's cached state, if a new task can be added to it without learning the others."""
    method = method_of(task.settings)
    if not isinstance(method, Extending):
        return None
    return store.learned(task.group, WHOLE_GROUP, version_of(task.settings, method))


def learn(group: Sequence[Taught], state: Arrays | None) -> tuple[Cached, dict[str, list[str]]]:
    """Learn these tasks, afresh or on top of their group's `state`, and give each one's notes."""
    group = sorted(group, key=lambda task: task.lessons[0].order)
    settings = group[0].settings
    method = method_of(settings)
    fit = task_kind(settings.kind).fit(method, group, state)
    return Cached(version_of(settings, method), fit.state, fit.calibrations), fit.notes


def ready(task: Task, state: Arrays, calibration: Arrays) -> ReadyTask:
    """A task that can score, as yet without its corrections and known faults."""
    method = method_of(task.settings)
    return task_kind(task.settings.kind).load(task.name, task.settings, method, state, calibration)


def derive(baseline: ReadyTask, record: LessonRecord | Fault, examples: Material) -> Arrays:
    """What is kept of one correction or one known fault. It depends on no other."""
    if isinstance(record, Fault):
        return baseline.judge_fault(examples)
    return baseline.judge_lesson(examples, "correction").correction


def no_baseline(task: Task) -> WontedError:
    return WontedError(
        f'Task "{task.name}" has only corrections left, and nothing to compare with.'
        " Teach it normal data with learn."
    )
