"""The options of `Detector`'s calls, as the command line and HTTP take them.

Both build their parameters from this table. How a table is read comes from `reading/options.py`.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from wonted.errors import WontedError
from wonted.reading.options import NOTATION, READING_OPTIONS, Options, Selection


@dataclass(frozen=True)
class Keyword:
    type: Any
    metavar: str
    help: str
    flag: str | None = None
    """On the command line, where that is not the keyword with dashes."""


# In Python these take other types as well.
TEXT_TYPES = {"rows": str, "start": str, "end": str, "exclude": Path, "ignore": list[str]}
READING = {
    field.name: Keyword(TEXT_TYPES.get(field.name, field.type), **field.metadata)
    for field in (*fields(Selection), *fields(Options))
    if field.metadata
}
CHANNELS = {
    "context": Keyword(
        list[str], "COLUMN", "Weather, load or a set-point: it explains, and never alarms."
    ),
    "cycle": Keyword(str, "ROWS|COLUMN", "Rows in a cycle, or the column that numbers them."),
    "kind": Keyword(
        list[str], "COLUMN=KIND", "measurement, total, switch, constant, angle or auto."
    ),
    "limit": Keyword(list[str], "TEST", 'Always an incident: "Bearing > 90"; or none.'),
}
PHOTOS = {
    "mask": Keyword(Path, "FILE", "A picture that is white where to ignore."),
    "tiles": Keyword(str, "3x2", "Judge large photos in tiles."),
}
METHODS = {
    "window": Keyword(
        int, "N", "Rows in a window; for nearest, in its longest (nearest, dcdetector)."
    ),
    "patch_sizes": Keyword(str, "3,5", "Rows in a patch (dcdetector)."),
    "layers": Keyword(int, "N", "Attention layers (dcdetector)."),
    "heads": Keyword(int, "N", "Attention heads (dcdetector)."),
    "width": Keyword(int, "N", "The embedding's width (dcdetector)."),
    "normalisation": Keyword(str, "NAME", "taught or instance (dcdetector)."),
    "seed": Keyword(int, "N", "The random seed (dcdetector)."),
    "prior": Keyword(Path, "FILE", "What meta-train wrote (arcade)."),
    "backbone": Keyword(str, "NAME", "A model's name or folder (images)."),
    "resolution": Keyword(int, "N", "Pixels a side to judge at (images)."),
    "device": Keyword(str, "NAME", "cpu, cuda or mps (networks)."),
}
KEYWORDS = READING | CHANNELS | PHOTOS | METHODS

ROWS = frozenset({"rows", "start", "end"})
# What a call takes that checks its input, and one that also settles how a task's tables are read.
FOR_CHECKING = ROWS | NOTATION
FOR_LEARNING = FOR_CHECKING | READING_OPTIONS | CHANNELS.keys()


def row_range(text: str) -> slice:
    """A:B as a slice. Either end may be left out."""
    try:
        start, stop = (int(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise WontedError(
            f'--rows "{text}" is not a range. Give the first row and the one after the last,'
            " counted from 0: 0:400, or 400: for the rest."
        ) from None
    return slice(start, stop)


def patch_sizes(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.replace(",", " ").split()))
    except ValueError:
        raise WontedError(
            f'--patch-sizes "{text}" is not a list of numbers, such as 3,5.'
        ) from None


PARSERS = {"rows": row_range, "patch_sizes": patch_sizes}


def parsed(given: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, as `Detector` takes them."""
    return {
        name: PARSERS[name](value) if name in PARSERS else value
        for name, value in given.items()
        if value is not None
    }
