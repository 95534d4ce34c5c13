"""Checking a series against its task, or a long table against each machine's."""

from collections.abc import Mapping
from typing import Any

from wonted.data.read import load_tables
from wonted.tasks.protocol import Shelf
from wonted.tasks.series.assembly import Share, assemble
from wonted.tasks.series.explaining import Explainer
from wonted.tasks.series.lessons import read_series, series_of
from wonted.tasks.series.result import SeriesResult
from wonted.tasks.series.routing import inputs_by_task, route
from wonted.tasks.series.task import SeriesTask


def check(
    source: Any, name: str | None, shelf: Shelf, selection: Mapping[str, Any]
) -> SeriesResult:
    tables = load_tables(source)
    inputs = inputs_by_task(tables, name or route(tables, shelf, selection), shelf)
    return assemble([_share(name, rows, shelf, selection) for name, rows in inputs.items()])


def _share(name: str, source: Any, shelf: Shelf, selection: Mapping[str, Any]) -> Share:
    task: SeriesTask = shelf.task(name)
    series, _ = read_series(source, task.reading, selection)
    explainer = Explainer(
        task, series, lambda: [series_of(lesson, series.channels) for lesson in shelf.lessons(name)]
    )
    return Share.of(task, task.judge(series), task.tracker(), explainer)
