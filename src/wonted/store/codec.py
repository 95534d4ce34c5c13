"""Records and arrays as bytes: JSON and safetensors, so that reading them runs no code."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np
import safetensors.numpy

from wonted.arrays import Arrays
from wonted.errors import WontedError
from wonted.store.records import Fault, LessonRecord, Settings, Task

BLOB = "$blob"


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def pack(arrays: Arrays) -> bytes:
    # safetensors copies an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})


def unpack(content: bytes) -> Arrays:
    return safetensors.numpy.load(content)


def as_json(record: object) -> tuple[bytes, dict[str, bytes]]:
    """A record as JSON, and by digest the options given as bytes, which the JSON only names."""
    blobs = {}

    def plain(value: object) -> object:
        if is_dataclass(value):
            return vars(value)
        if isinstance(value, bytes):
            blobs[digest := digest_of(value)] = value
            return {BLOB: digest}
        if isinstance(value, np.generic):
            return value.item()
        raise WontedError(f"The option value {value!r} cannot be stored. Give a number or text.")

    return json.dumps(record, default=plain, sort_keys=True).encode(), blobs


def decode(content: bytes, blob: Callable[[str], bytes]) -> Task:
    def revive(fields: dict[str, Any]) -> object:
        if BLOB in fields:
            return blob(fields[BLOB])
        return {name: as_tuples(value) for name, value in fields.items()}

    return _task(json.loads(content, object_hook=revive))


def as_tuples(value: Any) -> Any:
    """A value as it comes back from a store: with tuples for lists."""
    return tuple(map(as_tuples, value)) if isinstance(value, list | tuple) else value


def lesson_digests(task: Task | None) -> Iterator[str]:
    """The arrays that a task needs, and that undoing it back to what it replaced would need."""
    while task is not None:
        yield from (lesson.digest for lesson in task.lessons)
        yield from (fault.digest for fault in task.faults)
        task = task.replaced


def _task(fields: dict[str, Any]) -> Task:
    # In format 1, the first lesson set the threshold and later ones only excused what they showed.
    roles = chain(["baseline"], repeat("correction"))
    lessons = (
        {"role": role} | lesson for role, lesson in zip(roles, fields["lessons"], strict=False)
    )
    return Task(
        name=fields["name"],
        settings=Settings(**fields["settings"]),
        group=fields["group"],
        lessons=tuple(LessonRecord(**lesson) for lesson in lessons),
        replaced=fields["replaced"] and _task(fields["replaced"]),
        faults=tuple(Fault(**fault) for fault in fields.get("faults", ())),
    )
