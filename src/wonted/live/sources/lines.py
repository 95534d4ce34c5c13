"""A pipe's lines: a table, JSON Lines or Influx line protocol."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BufferedReader

from wonted.errors import WontedError
from wonted.live.messages import Record, is_line_protocol
from wonted.live.monitor import Monitor
from wonted.live.sources.intake import Intake, Message
from wonted.reading.options import Reading
from wonted.reading.streamed import TableLines
from wonted.reading.text import decoded, find_encoding

LONGEST_LINE = 2**20
# A sender that gets this far ahead has to wait. All that wait are written in one transaction.
MOST_WAITING = 2000
WAKE_SECONDS = 0.2


def watch_lines(
    pipe: BufferedReader,
    monitor: Monitor,
    task: str | None,
    stop: threading.Event,
    warn: Callable[[str], None],
) -> None:
    """Each run is a stream of its own, which ends with the pipe."""
    monitor.close_all()  # of a run that was killed
    intake = Intake(monitor, task, warn)
    reading = monitor.reading(intake.usual_task) if intake.usual_task else Reading()
    waiting: queue.Queue[str | WontedError | None] = queue.Queue(MOST_WAITING)
    threading.Thread(target=_receive, args=(pipe, reading.encoding, waiting), daemon=True).start()
    lines, ended = Lines(reading.decimal), False
    while not ended:
        ended, batch = stop.is_set(), list[str]()
        with suppress(queue.Empty):
            while len(batch) < MOST_WAITING:
                line = waiting.get(not (batch or ended), WAKE_SECONDS)
                if isinstance(line, WontedError):
                    raise line
                if line is None:
                    ended = True
                    break
                batch.append(line)
        intake.take(list(lines.messages(batch, ended)))
        monitor.catch_up()
    monitor.close_all()
    if intake.refused:
        total = intake.refused + intake.taken
        raise WontedError(f"{intake.refused:,} of {total:,} lines were not judged.")


def _receive(
    pipe: BufferedReader, page: str | None, waiting: queue.Queue[str | WontedError | None]
) -> None:
    try:
        text = decoded(pipe, find_encoding(pipe.peek(), "The input", page))
        for line in iter(partial(text.readline, LONGEST_LINE), ""):
            waiting.put(line)
    except WontedError as error:
        waiting.put(error)
    finally:
        waiting.put(None)


class Lines:
    """The first line tells the format. `decimal` is the task's, for numbers that don't show it."""

    def __init__(self, decimal: str | None = None) -> None:
        self._table = TableLines("The input", decimal)
        self._is_table: bool | None = None
        self._count = 0

    def messages(self, lines: list[str], last: bool = False) -> Iterator[Message]:
        numbered = [(n, line) for n, line in enumerate(lines, self._count + 1) if line.strip()]
        self._count += len(lines)
        if self._is_table is None and numbered:
            first = numbered[0][1].lstrip()
            self._is_table = not (first.startswith(("{", "[")) or is_line_protocol(first))
        if not self._is_table:
            yield from (Message(f"line {number:,}", line) for number, line in numbered)
            return
        for number, row in self._table.rows(numbered, last):
            content = row if isinstance(row, WontedError) else Record.of_row(row)
            yield Message(f"line {number:,}", content)
