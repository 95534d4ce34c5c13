"""Images as a kind of task. These names are what `wonted.tasks.protocol.TaskKind` asks for."""

from wonted.images.lessons import read_lesson, resettled, share_out, with_options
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
    "resettled",
    "scan",
    "share_out",
    "with_options",
]

VERSION = 3
SELECTION_OPTIONS: frozenset[str] = frozenset()
