"""Markdown tables, aligned so that they read well in a terminal too."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real


def print_table(title: str, rows: Iterable[Mapping[str, object]]) -> None:
    """Print a heading and a table whose columns are the rows' keys.

    Floats get three decimals; pass a string for any other form. A missing cell is left empty.
    """
    records = list(rows)
    columns = list(dict.fromkeys(column for record in records for column in record))
    lines = [columns, *([_cell(record.get(column)) for column in columns] for record in records)]
    widths = [max(3, *map(len, cells)) for cells in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n### {title}\n")
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return "" if math.isnan(value) else f"{value:.3f}"
    return "" if value is None else str(value).replace("|", r"\|")
