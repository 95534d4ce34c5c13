"""CSV or JSON Lines, a line at a time."""

import csv
import threading
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedReader
from typing import TextIO

from wonted.errors import WontedError
from wonted.live.monitor import Monitor
from wonted.live.rows import ROWS, Cell, Rows, parse
from wonted.live.sources.inbox import Inbox, Message
from wonted.reading.cells import (
    is_number,
    shown_mark,
    unclear_error,
    unclear_number,
    usual_mark,
    with_point,
)
from wonted.reading.text import SEPARATORS, decoded, find_encoding

LONGEST_LINE = 2**20


def watch_lines(
    pipe: BufferedReader,
    monitor: Monitor,
    task: str | None,
    stop: threading.Event,
    warn: Callable[[str], None],
) -> None:
    """Each run is a stream of its own, which ends with the pipe."""
    inbox = Inbox(monitor, task, warn)
    known = inbox.usual_task and monitor.detector.task(inbox.usual_task)
    decimal = known.settings.reading.get("decimal") if known else None

    def receive() -> None:
        try:
            text = decoded(pipe, find_encoding(pipe.peek(), "The input"))
            for message in messages(text, decimal):
                inbox.put(message)
        except WontedError as error:
            inbox.put(Message("line 1", error))
        finally:
            inbox.put(None)

    monitor.close_all()  # of a run that was killed
    threading.Thread(target=receive, daemon=True).start()
    inbox.run(stop)
    monitor.close_all()
    if inbox.refused:
        total = inbox.refused + inbox.taken
        raise WontedError(f"{inbox.refused:,} of {total:,} lines were not judged.")


def messages(text: TextIO, decimal: str | None = None) -> Iterator[Message]:
    """The first line tells the format. `decimal` is the task's, for numbers that don't show it."""
    read: Callable[[str], Rows] | None = None
    for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE), ""), 1):
        if not line.strip():
            continue
        try:
            if read is None:
                read, is_header = _reader(line, decimal)
                if is_header:
                    continue
            yield Message(f"line {number:,}", read(line))
        except WontedError as error:
            yield Message(f"line {number:,}", error)


def _reader(first: str, decimal: str | None) -> tuple[Callable[[str], Rows], bool]:
    if first.lstrip().startswith(("{", "[")):
        return partial(parse, ROWS), False
    separator = next((mark for mark in SEPARATORS if mark in first), "\t")
    names = _cells(first, separator)
    headless = any(map(is_number, names))
    shown: str | None = None

    def read(line: str) -> Rows:
        nonlocal shown
        cells = _cells(line, separator)
        if len(cells) != len(names):
            raise WontedError(f"It has {len(cells)} cells, and the first line has {len(names)}.")
        usual = usual_mark(separator, cells)
        shown = shown or shown_mark(([cell] for cell in cells), usual)
        unclear = None if shown else unclear_number(cells, separator, usual)
        if unclear and decimal is None:
            raise unclear_error("It", unclear, "Teach the task with --replace and --decimal.")
        mark = shown or (unclear and decimal) or usual
        row: list[Cell] = [with_point(cell, mark) for cell in cells]
        return [row] if headless else dict(zip(names, row, strict=True))

    return read, not headless


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise WontedError(f"It is no row of a table: {error}.") from None
