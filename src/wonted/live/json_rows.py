"""Rows that come as JSON."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from wonted.errors import WontedError
from wonted.reading.table import from_memory

# The forms exclude one another, so the first that fits will do.
FIRST_FIT = Field(union_mode="left_to_right")

Cell = Annotated[float | str | bool | None, FIRST_FIT]
Row = dict[str, Cell]
Rows = Annotated[
    list[Row] | Row | dict[str, list[Cell]] | list[list[Cell]] | list[Cell] | float, FIRST_FIT
]

ROWS: TypeAdapter[Rows] = TypeAdapter(Rows)
ROWS_BY_TASK = TypeAdapter(dict[str, Rows])


def parse(adapter: TypeAdapter[Any], text: bytes | bytearray | str) -> Any:
    with _explained():
        return adapter.validate_json(text, strict=True)


def checked(adapter: TypeAdapter[Any], parsed: Any) -> Any:
    with _explained():
        return adapter.validate_python(parsed, strict=True)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        if (first := error.errors()[0])["type"] == "json_invalid":
            raise WontedError(f"{first['msg']}. Check the sender.") from None
        raise WontedError(
            'This JSON holds no rows. Give one as {"flow": 1.5}, a list of those, or columns as'
            ' {"flow": [1.5, 1.6]}.'
        ) from None


def as_source(rows: Rows) -> Any:
    """What a detector takes. A list of text must never reach one, as it would be read as paths."""
    if not isinstance(rows, list) or all(isinstance(cell, float | None) for cell in rows):
        return rows
    if len(rows) == 1 and isinstance(rows[0], dict):
        return rows[0]
    return [from_memory(rows, "the data")]
