"""Where the table lies in a sheet of text: under which titles, and with which header."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from wonted.errors import WontedError
from wonted.reading.cells import is_missing, is_number
from wonted.reading.date_text import is_clock, is_date
from wonted.reading.time_column import is_time_name

Row = list[str]

# Rows from the middle of the top of the file that show what its data looks like.
TYPICAL_ROWS = 9
UNIT = re.compile(
    r"[\[(].*[\])]|\S{0,4}[°%/²³]\S{0,4}|-|units?|utc|.*(yy|hh:mm).*|deg ?[cf]|rpm"
    r"|psi|m?bar|sec|min|[kmµ]?(a|v|w|wh|pa|hz|m|g|s|l|n|nm)|[cfkh]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    names: Row | None
    """One for each column. None where there is no header."""
    first: int
    """The first row of data."""
    kinds: list[str]
    """What each column holds: "number", "time", "text" or "empty"."""
    fractional: bool = False
    """Whether the typical rows write every cell with a decimal point."""

    def holds_data(self, row: Row) -> bool:
        """Whether a row is data, and not a title, a header, a remark or a total."""
        found = [(kind_of(cell), kind) for cell, kind in zip(row, self.kinds, strict=False)]
        if ("time", "time") in found:
            return True
        expected = [kind for kind, usual in found if usual in ("number", "time")]
        return "number" in expected and "text" not in expected


@lru_cache(4096)  # the top of a file is looked at several times over
def kind_of(cell: str) -> str:
    if is_missing(cell):
        return "empty"
    if is_date(cell) or is_clock(cell):
        return "time"
    return "number" if is_number(cell) else "text"


def find_layout(rows: list[Row], source: str) -> Layout:
    """Lay out a table from its first rows, of which at least one is filled. Cells are trimmed."""
    filled = [row for row in rows if any(row)]
    lower = filled[len(filled) // 2 :]
    typical = list(islice(filter(_has_values, lower), TYPICAL_ROWS)) or lower[:TYPICAL_ROWS]
    width = Counter(map(len, typical)).most_common(1)[0][0]
    kinds = [_usual_kind([row[n] for row in typical if n < len(row)]) for n in range(width)]
    layout = Layout(None, 0, kinds, all("." in cell for row in typical for cell in row))

    # A line such as "Rows,1000" can pass for data, so the body begins with a full row.
    full = min(map(_filled, typical))
    starts = (n for n, row in enumerate(rows) if _filled(row) >= full and _is_data(row, layout))
    body = next(starts, rows.index(filled[0]) + 1)
    above = [
        n for n in range(body) if _could_name(rows[n], kinds) and not _is_data(rows[n], layout)
    ]
    if not above:
        # An early row may hold nothing but NaN.
        early = (n for n in range(body) if any(rows[n]) and "text" not in map(kind_of, rows[n]))
        first = next(early, body)
        return Layout(None, first, kinds)
    # Units come under a header, but settings as wide as a table of two columns come above it.
    header = max(above if width > 2 else reversed(above), key=lambda n: _promise(rows[n], width))
    first = next((n for n in range(header + 1, body) if not _is_caption(rows[n])), body)
    names = _names(rows[header], kinds, source)
    return Layout(names, first, kinds + ["empty"] * (len(names) - width))


def _usual_kind(cells: Row) -> str:
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "empty")
    return max(kinds, key=kinds.__getitem__, default="empty")


def _has_values(row: Row) -> bool:
    return any(kind_of(cell) in ("number", "time") for cell in row)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_data(row: Row, layout: Layout) -> bool:
    # pandas heads unnamed columns 0, 1, 2, after an empty cell for the index.
    numbers = [cell for cell in row if cell]
    counting = bool(numbers) and all(row[1:]) and numbers == [str(n) for n in range(len(numbers))]
    if counting and (len(numbers) > 2 or not row[0] or layout.fractional):
        return False
    return layout.holds_data(row)


def _is_caption(row: Row) -> bool:
    """Whether a row under the header is empty, or gives units or the like."""
    return not _has_values(row) and ("text" in map(kind_of, row) or set(row) <= {"", "-"})


def _could_name(row: Row, kinds: list[str]) -> bool:
    """Whether the row reaches across the table, as a title does not."""
    used = [n for n, kind in enumerate(kinds) if kind != "empty"] or [0]
    if all(map(is_missing, row)):
        return False
    return 2 * _filled(row) > len(used) or any(row[used[-1] :]) or len(row) == len(kinds) - 1 > 1


def _promise(row: Row, width: int) -> tuple[bool, bool, int]:
    """How much a row looks like the header, among titles, settings and units."""
    names = [cell for cell in row if cell]
    units = sum(UNIT.fullmatch(name) is not None for name in names)
    values = sum(kind_of(name) in ("number", "time") for name in names)
    timed = any(is_time_name(name) and not UNIT.fullmatch(name) for name in names)
    wide = len(row) >= width - 1 and 2 * len(names) > width
    return wide, timed and not values, len(set(names)) - units - values


def _names(header: Row, kinds: list[str], source: str) -> Row:
    names = [header[0].removeprefix("#").strip() or header[0], *header[1:]]
    if len(names) < len(kinds) and kinds[-1] != "empty":
        if len(names) < len(kinds) - 1 or (is_time_name(names[0]) and kinds[1] != "time"):
            raise WontedError(
                f"The header of {source} has {len(names)} names for {len(kinds)} columns. If"
                " commas both separate cells and mark decimals, save it again with semicolons."
            )
        names.insert(0, "")  # R writes no name over its row names
    while len(names) > len(kinds) and not names[-1]:
        names.pop()
    return names + [""] * (len(kinds) - len(names))
