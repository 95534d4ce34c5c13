"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wonted.errors import WontedError

STORE_VARIABLE = "WONTED_STORE"
DEFAULT_STORE = Path("wonted.db")


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Store = Annotated[
    Path, typer.Option(envvar=STORE_VARIABLE, metavar="FILE", help="The file that holds the tasks.")
]
TaskName = Annotated[str, typer.Argument(metavar="TASK", help="The task's name.")]
Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Tables, photos, or folders of them.")
]
Method = Annotated[
    str | None, _option("--method", "NAME", "nearest (default), dcdetector or arcade.")
]

Rows = Annotated[str | None, _option("--rows", "A:B", "Use rows A up to, not including, B.")]
From = Annotated[str | None, _option("--from", "TIME", "Use rows from this time on.")]
To = Annotated[str | None, _option("--to", "TIME", "Use rows before this time.")]
DayFirst = Annotated[
    bool | None,
    typer.Option("--day-first/--month-first", help="How to read 01/02/2024.", show_default=False),
]
Decimal = Annotated[
    str | None, _option("--decimal", ".|,", "How to read 10.844, if nothing tells.")
]

Ignore = Annotated[list[str] | None, _option("--ignore", "COLUMN", "Leave out a column.")]
Time = Annotated[str | None, _option("--time", "COLUMN", "The time column, if it is not found.")]
By = Annotated[str | None, _option("--by", "COLUMN", "One task for each machine named here.")]
Pivot = Annotated[str | None, _option("--pivot", "COLUMN", "The tags, given one to a row.")]
Every = Annotated[str | None, _option("--every", "SPAN", "Resample, for example to 1min.")]
Off = Annotated[
    str | None, _option("--off", "TEST", 'When the machine is stopped: "Current < 0.5".')
]
Mask = Annotated[Path | None, _option("--mask", "FILE", "A picture that is white where to ignore.")]
Tiles = Annotated[str | None, _option("--tiles", "3x2", "Judge large photos in tiles.")]


def check_folder(output: Path) -> None:
    """Refuse a file that has no folder to be written in, before any work is spent."""
    if not output.parent.is_dir():
        raise WontedError(f"There is no folder {output.parent} to write {output.name} in.")


def selection(
    rows: str | None,
    start: str | None,
    end: str | None,
    day_first: bool | None,
    decimal: str | None,
) -> dict[str, Any]:
    """The options that belong to one input, as `Detector` takes them."""
    chosen = {"rows": _row_range(rows), "start": start, "end": end}
    return {**chosen, "day_first": day_first, "decimal": decimal}


def _row_range(text: str | None) -> slice | None:
    """A:B as a slice. Either end may be left out."""
    if text is None:
        return None
    try:
        start, stop = (int(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise WontedError(
            f'--rows "{text}" is not a range. Give the first row and the one after the last,'
            " counted from 0: 0:400, or 400: for the rest."
        ) from None
    return slice(start, stop)
