"""Images as a kind of task. These names are what `wonted.tasks.protocol.TaskKind` asks for."""

from wonted.images.checking import check
from wonted.images.fitting import fit
from wonted.images.lessons import read_lesson, share_out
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
    "share_out",
]

VERSION = 2
SELECTION_OPTIONS: frozenset[str] = frozenset()
