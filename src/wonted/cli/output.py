"""Writing to the terminal: results to standard output, all else to standard error."""

import io
import os
import re
import sys
from collections.abc import Sequence

EXAMPLE_NOUNS = {"series": "row", "images": "photo"}
# A name from a user's file could otherwise move the cursor or recolour the terminal.
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def write_any_text() -> None:
    """Windows encodes redirected output in a code page, which lacks most of what names can hold."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")


def say(text: str = "") -> None:
    print(_harmless(text))


def warn(text: str) -> None:
    print(_harmless(text), file=sys.stderr)


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Columns as wide as their widest cell. The last runs on, so no text is cut."""
    lines = [[_harmless(str(cell)).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


def _harmless(text: str) -> str:
    return CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
