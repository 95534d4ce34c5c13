"""Tasks that hold series. These names make up the kind: see `wonted.tasks.protocol`."""

from wonted.reading.options import READING_OPTIONS, SELECTION_OPTIONS
from wonted.series.checking import check, scan
from wonted.series.lessons import read_lesson, resettled
from wonted.series.routing import share_out
from wonted.series.settings import with_options
from wonted.series.task import fit, load

VERSION = 4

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
