"""Tasks that hold series. These names make up the kind: see `wonted.tasks.protocol`."""

from wonted.tasks.series.checking import check
from wonted.tasks.series.fitting import fit
from wonted.tasks.series.lessons import READING_OPTIONS, SELECTION_OPTIONS, read_lesson
from wonted.tasks.series.routing import share_out
from wonted.tasks.series.scanning import scan
from wonted.tasks.series.task import load

VERSION = 2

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
