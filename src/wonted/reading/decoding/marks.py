"""Whether a file's numbers have decimal points or decimal commas, and when that cannot be told."""

import re
from collections import Counter
from collections.abc import Iterable

from wonted.errors import WontedError
from wonted.reading.cells import decimal_mark, either_way
from wonted.reading.decoding.layout import Row

OTHER_MARK = {".": ",", ",": "."}
DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.(\d\d){1,2}\b")


def usual_mark(separator: str, row: Row) -> str:
    """Semicolons and dates such as 31.01.2024 come from the countries of the decimal comma."""
    regional = separator == ";" or (separator != "," and any(map(DOTTED_DATE.match, row)))
    return "," if regional else "."


def shown_mark(columns: Iterable[Row], usual: str) -> str | None:
    """The mark of most columns that show one."""
    votes = Counter(filter(None, map(decimal_mark, columns)))
    return max(votes, key=lambda mark: (votes[mark], mark == usual), default=None)


def unclear_number(cells: Row, separator: str, usual: str) -> str | None:
    """A cell whose unusual mark may be a decimal one, or may group thousands.

    Between commas there is none: a quoted "1,234" is how spreadsheets write thousands there.
    """
    unclear = (cell for cell in cells if OTHER_MARK[usual] in cell and either_way(cell))
    return None if separator == "," else next(unclear, None)


def unclear_error(where: str, cell: str, remedy: str) -> WontedError:
    mark = "point" if "." in cell else "comma"
    return WontedError(
        f"{where} has numbers such as {cell}, and nothing shows whether the {mark} marks decimals"
        f" or thousands. {remedy}"
    )
