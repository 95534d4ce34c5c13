"""The kinds of data. Each is imported on first use, so listing tasks loads neither."""

from importlib import import_module
from typing import Any, cast

from wonted.errors import needs_extra
from wonted.methods import Kind, build_method
from wonted.store.records import Settings
from wonted.tasks.protocol import TaskKind


def task_kind(kind: Kind) -> TaskKind:
    with needs_extra("photos", f"Working with {kind}"):
        return cast(TaskKind, import_module(f"wonted.{kind}"))


def kind_of(source: Any) -> Kind:
    from wonted.reading.image_sources import holds_images

    return "images" if holds_images(source) else "series"


def method_of(settings: Settings) -> Any:
    return build_method(settings.method, settings.kind, settings.options)


def version_of(settings: Settings, method: Any) -> str:
    """What marks a learned state, so that other code or weights than made it do not use it."""
    weights = method.embedder.checksum if settings.kind == "images" else ""
    return f"{task_kind(settings.kind).VERSION}.{method.version}{weights}"
