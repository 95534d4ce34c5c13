"""Tasks that hold series. These names make up the kind: see `wonted.tasks.protocol`."""

from wonted.reading.options import READING_OPTIONS, SELECTION_OPTIONS
from wonted.series.checking import check
from wonted.series.fitting import fit
from wonted.series.lessons import read_lesson
from wonted.series.routing import share_out
from wonted.series.scanning import scan
from wonted.series.task import load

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
