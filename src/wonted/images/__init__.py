"""Images as a kind of task. These names are what `wonted.tasks.protocol.TaskKind` asks for."""

from collections.abc import Mapping
from typing import Any

from wonted.errors import WontedError
from wonted.images.checking import check
from wonted.images.fitting import fit
from wonted.images.lessons import read_lesson, share_out
from wonted.images.scanning import scan
from wonted.images.task import load
from wonted.images.view import READING_OPTIONS
from wonted.store.records import LessonRecord, Settings

__all__ = [
    "READING_OPTIONS",
    "SELECTION_OPTIONS",
    "VERSION",
    "check",
    "fit",
    "load",
    "read_lesson",
    "scan",
    "share_out",
]


def with_options(settings: Settings, options: Mapping[str, Any]) -> Settings:
    if options:
        raise WontedError(f"--{min(options)} is for series, and this task holds images.")
    return settings


def resettled(settings: Settings, first: LessonRecord | None) -> Settings:
    return settings


VERSION = 2
SELECTION_OPTIONS: frozenset[str] = frozenset()
