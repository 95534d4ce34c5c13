"""Where the header and the data lie among a text file's titles, settings and units."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np

from wonted.errors import WontedError
from wonted.reading.cells import PLAIN, is_missing, is_number
from wonted.reading.table import MOST_COLUMNS, is_time_name
from wonted.reading.times import is_clock, is_date

type Row = list[str]

# This many rows, from halfway down the first lines, show what the data looks like.
TYPICAL_ROWS = 9
# A second header is looked for among this many rows of words.
MOST_HEADINGS = 30
UNIT = re.compile(
    r"[\[(].*[\])]|\S{0,4}[°%/²³]\S{0,4}|-|units?|utc|.*(yy|hh:mm).*|deg ?[cf]|rpm"
    r"|psi|m?bar|sec|min|[kmµ]?(a|v|w|wh|pa|hz|m|g|s|l|n|nm)|[cfkh]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """Where the table lies in the text, and how to parse its rows."""

    kinds: list[str]
    """What each column holds: "number", "time", "text" or "empty"."""
    names: Row
    """One for each column, or none where there is no header."""
    above: list[Row]
    """The rows before the data: titles, settings, the header and units."""
    decimal: str = "."
    as_text: tuple[int, ...] = ()
    """Columns that stay text although they may look like numbers."""
    spaced: bool = False
    """Whether spaces follow separators. Looking for them makes parsing a quarter slower."""

    @property
    def numeric(self) -> list[int]:
        return [place for place, kind in enumerate(self.kinds) if kind == "number"]

    def is_header(self, row: Row) -> bool:
        """Whether a row among the data heads a further table."""
        names = set(filter(None, self.names))
        shared = names and 2 * len(names.intersection(row)) >= len(names)
        return row == self.names or bool(shared and not has_values(row) and row not in self.above)


def kind_of(cell: str) -> str:
    """One of "number", "time", "text" and "empty"."""
    return "number" if re.match(PLAIN, cell) else _kind_of_other(cell)


@lru_cache(2 * MOST_COLUMNS)  # the header is looked at several times over
def _kind_of_other(cell: str) -> str:
    if is_missing(cell):
        return "empty"
    if is_date(cell) or is_clock(cell):
        return "time"
    return "number" if is_number(cell) else "text"


def first_table(rows: list[Row]) -> list[Row]:
    """The rows before a second header, one that shares names with the first but differs."""
    valued = np.array([has_values(row) for row in rows])
    before, headings = valued.cumsum(), np.flatnonzero(~valued)[:MOST_HEADINGS].tolist()
    for later in headings:
        earlier = [n for n in headings if 2 * (before[later] - before[n]) > later - n > 0]
        if rows[later] not in rows[:later] and any(
            len(set(rows[later]).intersection(rows[n]) - {""}) > 1 for n in earlier
        ):
            return rows[:later]
    return rows


def find_layout(rows: list[Row], source: str) -> Layout:
    """Lay out a table from its first rows, of which at least one is filled. Cells are trimmed."""
    filled = [row for row in rows if any(row)]
    lower = filled[len(filled) // 2 :]
    headings = Counter(tuple(row) for row in filled if _filled(row) > 1 and not has_values(row))
    if sum(count > 1 for count in headings.values()) > 2:  # settings may outnumber the data
        lower = [row for row in lower if kind_of(row[0]) != "text" and has_values(row)] or lower
    typical = list(islice(filter(has_values, lower), TYPICAL_ROWS)) or lower[:TYPICAL_ROWS]
    width = Counter(map(len, typical)).most_common(1)[0][0]
    kinds = [_usual_kind([row[n] for row in typical if n < len(row)]) for n in range(width)]
    fractional = all("." in cell for row in typical for cell in row)

    def is_data(row: Row) -> bool:
        return holds_data(row, kinds) and not _is_numbering(row, fractional)

    # A line such as "Rows,1000" can pass for data, so the body begins with a full row.
    full = min(map(_filled, typical))
    starts = (n for n, row in enumerate(rows) if _filled(row) >= full and is_data(row))
    body = next(starts, rows.index(filled[0]) + 1)
    above = [n for n in range(body) if _could_name(rows[n], kinds) and not is_data(rows[n])]
    if not above:
        # An early row may hold nothing but NaN.
        early = (n for n in range(body) if any(rows[n]) and "text" not in map(kind_of, rows[n]))
        return Layout(kinds, [], rows[: next(early, body)])
    # Units come under a header, but settings as wide as a table of two columns come above it.
    settings = max((n for n in above if has_values(rows[n])), default=-1)
    header = max(
        above if width > 2 else reversed(above),
        key=lambda n: _header_score(rows[n], width, n > settings),
    )
    first = next((n for n in range(header + 1, body) if not _is_caption(rows[n], kinds)), body)
    names = _names(rows[header], kinds, source)
    return Layout(kinds + ["empty"] * (len(names) - width), names, rows[:first])


def _usual_kind(cells: Row) -> str:
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "empty")
    return max(kinds, key=kinds.__getitem__, default="empty")


def has_values(row: Row) -> bool:
    return any(kind_of(cell) in ("number", "time") for cell in row)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def holds_data(row: Row, kinds: list[str]) -> bool:
    """Whether a row is data, and not a title, a setting, a header, a remark or a total."""
    found = [(kind_of(cell), kind) for cell, kind in zip(row, kinds, strict=False)]
    if found[:1] == [("text", "empty")]:
        return False
    expected = [kind for kind, usual in found if usual in ("number", "time")]
    return ("time", "time") in found or ("number" in expected and "text" not in expected)


def _is_numbering(row: Row, fractional: bool) -> bool:
    """Whether it is the header 0, 1, 2 that pandas writes, perhaps after an empty cell."""
    numbers = [cell for cell in row if cell]
    counting = all(row[1:]) and numbers == [str(n) for n in range(len(numbers))]
    return counting and (len(numbers) > 2 or not row[0] or fractional)


def _is_caption(row: Row, kinds: list[str]) -> bool:
    """Whether a row under the header is empty, or gives units, ranges or the like."""
    if row and kinds[0] == "time" and kind_of(row[0]) == "text":
        return True
    return not has_values(row) and ("text" in map(kind_of, row) or set(row) <= {"", "-"})


def _could_name(row: Row, kinds: list[str]) -> bool:
    """Whether the row reaches across the table, as a title does not."""
    used = [n for n, kind in enumerate(kinds) if kind != "empty"] or [0]
    if all(map(is_missing, row)):
        return False
    return 2 * _filled(row) > len(used) or any(row[used[-1] :]) or len(row) == len(kinds) - 1 > 1


def _header_score(row: Row, width: int, below_settings: bool) -> tuple[bool, bool, bool, int]:
    """How much a row looks like the header, among titles, settings and units."""
    names = [cell for cell in row if cell]
    units = sum(UNIT.fullmatch(name) is not None for name in names)
    values = sum(kind_of(name) in ("number", "time") for name in names)
    timed = any(is_time_name(name) and not UNIT.fullmatch(name) for name in names)
    wide, own = len(row) >= width - 1 and 2 * len(names) > width, len(set(names)) - units - values
    return wide, below_settings and 2 * own >= len(names), timed and not values, own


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
