"""A table that comes a line at a time. Its top is laid out as a file's is."""

import csv
from collections.abc import Iterator

from wonted.errors import WontedError
from wonted.reading.cells import shown_mark, unclear_error, unclear_number, usual_mark, with_point
from wonted.reading.table import check_shape
from wonted.reading.text import TOP_LINES, Layout, Text, find_layout, has_values, sniff

Cells = dict[str, str] | list[list[str]]
"""One row: by name, or as a table without names."""


class TableLines:
    def __init__(self, source: str, decimal: str | None) -> None:
        """`decimal` is the task's, for numbers that don't show it."""
        self._source, self._decimal = source, decimal
        self._top: list[tuple[int, str]] = []
        self._form: tuple[Text, Layout] | None = None
        self._shown: str | None = None

    def rows(
        self, lines: list[tuple[int, str]], last: bool
    ) -> Iterator[tuple[int, Cells | WontedError]]:
        """The rows among the next numbered lines, each by its line's number."""
        if self._form is None:
            self._top += lines
            self._form = self._laid_out(last)
            lines = [] if self._form is None else self._top[len(self._form[1].above) :]
        for number, line in lines:
            try:
                if (row := self._read(line)) is not None:
                    yield number, row
            except WontedError as error:
                yield number, error

    def _laid_out(self, last: bool) -> tuple[Text, Layout] | None:
        """None until a row of data has come."""
        top = [line for _, line in self._top[:TOP_LINES]]
        text = sniff("".join(top).encode(), self._source) if top else None
        rows = [_cells(text, line) for line in top] if text else []
        if text is None or not (any(map(has_values, rows)) or last or len(top) == TOP_LINES):
            return None
        check_shape(self._source, 0, max(map(len, rows)))
        return text, find_layout(rows, self._source)

    def _read(self, line: str) -> Cells | None:
        """None for the header, if it comes again."""
        assert self._form is not None
        text, layout = self._form
        cells, width = _cells(text, line), len(layout.kinds)
        if cells in layout.above:
            return None
        filled = max((n for n, kind in enumerate(layout.kinds, 1) if kind != "empty"), default=0)
        if len(cells) < filled or any(cells[width:]):
            raise WontedError(f"It has {len(cells)} cells, and the table has {width}.")
        cells = cells[:width] + [""] * (width - len(cells))
        usual = usual_mark(text.separator, cells)
        self._shown = self._shown or shown_mark(([cell] for cell in cells), usual)
        unclear = None if self._shown else unclear_number(cells, text.separator, usual)
        if unclear and self._decimal is None:
            raise unclear_error("It", unclear, "Teach the task with --replace and --decimal.")
        mark = self._shown or (unclear and self._decimal) or usual
        row = [with_point(cell, mark) for cell in cells]
        return dict(zip(layout.names, row, strict=True)) if layout.names else [row]


def _cells(text: Text, line: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(text.rows([line]))]
    except csv.Error as error:
        raise WontedError(f"It is no row of a table: {error}.") from None
