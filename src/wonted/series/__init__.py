"""Tasks that hold series. These names make up the kind: see `wonted.tasks.kinds`."""

from wonted.reading.options import READING_OPTIONS, SELECTION_OPTIONS
from wonted.series.checking import check, scan
from wonted.series.lessons import read_lesson, with_first_lesson
from wonted.series.routing import split_by_task
from wonted.series.settings import with_options
from wonted.series.task import fit, load

VERSION = 8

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
