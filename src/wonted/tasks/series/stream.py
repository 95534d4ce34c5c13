"""Checking a series as it arrives, in constant memory and with the scores of one `check`."""

from dataclasses import replace
from typing import Any

import numpy as np

from wonted.alarms.incident import SeriesIncident
from wonted.data.series import Series
from wonted.data.splicing import joined, no_rows, part
from wonted.data.stretches import stretch_spans
from wonted.errors import WontedError
from wonted.tasks.series.assembly import Share, assemble
from wonted.tasks.series.explaining import Explainer
from wonted.tasks.series.lessons import read_series
from wonted.tasks.series.result import SeriesResult
from wonted.tasks.series.task import SeriesTask


class Stream:
    """Each call returns the rows whose scores it made final, and the incidents that they end.

    Rows count from the first one pushed. The task stays as it was when the stream began.
    """

    def __init__(self, task: SeriesTask) -> None:
        if task.reading.every is not None:
            raise WontedError(
                f'Task "{task.name}" resamples its input, which a stream cannot do.'
                " Teach a task on rows as they will be pushed, or use check."
            )
        self._task = task
        self._tracker = task.tracker()
        self._rows: Series | None = None
        self._pushed = 0
        self._final = 0  # of `_rows`, how many are kept only as context for the rest
        self._edges = np.zeros(1, int)  # where stretches begin among those
        self._closed = False

    @property
    def delay(self) -> int:
        """The most rows by which final scores lag behind the last row pushed."""
        return self._task.context.after + self._task.context.stride

    @property
    def open_incidents(self) -> list[SeriesIncident]:
        """The incidents that have begun and not yet ended, as they stand."""
        return [finding.incident for finding in self._tracker.open()]

    def push(self, rows: Any) -> SeriesResult:
        """Add one row or many, in any form that `check` takes."""
        if self._closed:
            raise WontedError("This stream is closed. Start another with Detector.stream.")
        new, _ = read_series(rows, self._task.reading, {})
        new = replace(new, positions=new.positions + self._pushed)
        self._rows = new if self._rows is None else joined(self._rows, new)
        self._pushed += len(new)
        waiting = len(self._rows) - self._final
        due = waiting - self._task.context.after if waiting >= self.delay else 0
        return self._release(self._rows, self._final + due)

    def close(self) -> SeriesResult:
        """End the stream: score the remaining rows and end every incident."""
        self._closed = True
        rows = no_rows(self._task.reading) if self._rows is None else self._rows
        return self._release(rows, len(rows))

    def _release(self, rows: Series, stop: int) -> SeriesResult:
        """Make the scores of `rows` final up to `stop`, and drop those that no later row needs."""
        cut = replace(rows, starts=np.union1d(rows.starts, self._edges))
        due = slice(self._final, stop)
        scored = self._task.judge(cut if stop > self._final else part(rows, slice(0, 0)))
        scored = scored.part(due, part(rows, due))
        if stop > self._final:
            self._trim(cut, rows, stop)
        explainer = Explainer(self._task, scored.series, list)
        return assemble([Share.of(self._task, scored, self._tracker, explainer, self._closed)])

    def _trim(self, cut: Series, rows: Series, final: int) -> None:
        before, _, stride = vars(self._task.context).values()
        spans = np.array(list(stretch_spans(cut, self._task.bridged)), int).reshape(-1, 2)
        keep = max(final - before, 0)
        # Windows lie on a grid from their stretch's start, so a stretch is cut only on that grid.
        for start, _ in spans[(spans[:, 0] <= keep) & (keep < spans[:, 1])]:
            keep -= (keep - start) % stride
        edges = spans.ravel()
        self._edges = np.union1d([0], edges[(keep < edges) & (edges <= final)] - keep)
        self._rows, self._final = part(rows, slice(keep, len(rows))), final - keep
