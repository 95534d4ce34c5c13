"""CSV or JSON Lines, a line at a time."""

import csv
import re
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TextIO

from wonted.data.cells import is_number
from wonted.data.decoding.dialect import SEPARATORS
from wonted.errors import WontedError
from wonted.live.monitor import Monitor
from wonted.live.rows import ROWS, Cell, Rows, parse
from wonted.live.sources.inbox import Inbox, Message

LONGEST_LINE = 2**20
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")


def watch_lines(
    text: TextIO,
    monitor: Monitor,
    task: str | None,
    stop: threading.Event,
    warn: Callable[[str], None],
) -> None:
    """Each run is a stream of its own, which ends with the text."""
    inbox = Inbox(monitor, task, warn)

    def receive() -> None:
        try:
            for message in messages(text):
                inbox.put(message)
        finally:
            inbox.put(None)

    monitor.close_all()  # of a run that was killed
    threading.Thread(target=receive, daemon=True).start()
    inbox.run(stop)
    monitor.close_all()
    if inbox.refused:
        total = inbox.refused + inbox.taken
        raise WontedError(f"{inbox.refused:,} of {total:,} lines were not judged.")


def messages(text: TextIO) -> Iterator[Message]:
    """The first line tells the format."""
    read: Callable[[str], Rows] | None = None
    for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE), ""), 1):
        if not line.strip():
            continue
        try:
            if read is None:
                read, is_header = _reader(line)
                if is_header:
                    continue
            yield Message(f"line {number:,}", read(line))
        except WontedError as error:
            yield Message(f"line {number:,}", error)


def _reader(first: str) -> tuple[Callable[[str], Rows], bool]:
    if first.lstrip().startswith(("{", "[")):
        return partial(parse, ROWS), False
    separator = next((mark for mark in SEPARATORS if mark in first), "\t")
    names = _cells(first, separator)
    headless = any(map(is_number, names))

    def read(line: str) -> Rows:
        cells: list[Cell] = [_with_point(cell) for cell in _cells(line, separator)]
        if len(cells) != len(names):
            raise WontedError(f"It has {len(cells)} cells, and the first line has {len(names)}.")
        return [cells] if headless else dict(zip(names, cells, strict=True))

    return read, not headless


def _with_point(cell: str) -> str:
    """One row cannot show which mark is the decimal one, so a lone comma is taken to be."""
    return cell.replace(",", ".") if DECIMAL_COMMA.fullmatch(cell) else cell


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise WontedError(f"It is no row of a table: {error}.") from None
