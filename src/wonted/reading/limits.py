"""The stated limits on input. Each is far above what users bring, and refused at once."""

import unicodedata

from wonted.errors import WontedError

# Three years at one row a second.
MOST_ROWS = 100_000_000
MOST_COLUMNS = 10_000
# Rows times columns: 8 GB as float64.
MOST_CELLS = 1_000_000_000
# Of one file, after unpacking.
MOST_BYTES = 4 * 2**30
LONGEST_NAME = 256


def check_name(name: object, what: str = "task") -> None:
    """Refuse a name that cannot be stored, or shown on one line. Any other text will do."""
    if not isinstance(name, str) or not name.strip():
        raise WontedError(f'A {what} needs a name in text, such as "pump-7", not {name!r}.')
    if len(name) > LONGEST_NAME:
        raise WontedError(
            f"The {what} name {name[:40]!r}... has {len(name):,} characters."
            f" Shorten it to {LONGEST_NAME} or fewer."
        )
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise WontedError(f"The {what} name {name!r} holds a control character. Take it out.")


def check_size(source: str, size: int) -> None:
    if size > MOST_BYTES:
        raise WontedError(
            f"{source} holds more than {MOST_BYTES / 2**30:g} GB, the limit for one file."
            " Split it, and give the parts one at a time."
        )


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise WontedError(
            f"{source} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}."
            " Give one row per time and one column per channel, or share them among tasks."
        )
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise WontedError(
            f"{source} has {rows:,} rows of {columns:,} columns, and the limit is"
            f" {MOST_ROWS:,} rows or {MOST_CELLS:,} cells. Give it a part at a time."
        )
