"""Images as a kind of task. These names are what `wonted.tasks.kinds.TaskKind` asks for."""

from wonted.images.lessons import read_lesson, split_by_task, with_first_lesson, with_options
from wonted.images.model import fit
from wonted.images.routing import check
from wonted.images.scanning import scan
from wonted.images.task import load
from wonted.images.view import READING_OPTIONS

__all__ = [
    "READING_OPTIONS",
    "SELECTION_OPTIONS",
    "VERSION",
    "check",
    "fit",
    "load",
    "read_lesson",
    "scan",
    "split_by_task",
    "with_first_lesson",
    "with_options",
]

VERSION = 4
SELECTION_OPTIONS: frozenset[str] = frozenset()
