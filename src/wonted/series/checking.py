"""Checking a series against its task, or a long table against each machine's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from wonted.errors import WontedError
from wonted.phrases import listed
from wonted.reading.read import read_series
from wonted.series.assembly import Share, assemble
from wonted.series.explaining import Explainer
from wonted.series.lessons import series_of
from wonted.series.notes import gap_notes
from wonted.series.result import SeriesResult
from wonted.series.routing import inputs_by_task, route, tables_for
from wonted.series.task import SeriesTask
from wonted.tasks.protocol import Shelf


def check(
    source: Any, name: str | None, shelf: Shelf, selection: Mapping[str, Any]
) -> SeriesResult:
    tables = tables_for(source, name, shelf, selection)
    name, notes = route(tables, shelf, selection) if name is None else (name, [])
    inputs, known = inputs_by_task(tables, name, shelf), shelf.family(name)
    if known and (new := [task for task in inputs if task not in known]):
        raise WontedError(
            f"{tables[0].source} has machines that were not taught: {listed(new)}. Teach them with"
            f' learn "{name}" on their normal rows, or check one machine with --task.'
        )
    result = assemble([_share(task, rows, shelf, selection) for task, rows in inputs.items()])
    notes += [note for part in result.parts for note in gap_notes(part.series)]
    if absent := [task for task in known if task not in inputs]:
        notes.append(f"Not checked, for want of rows: {listed(absent)}.")
    return replace(result, notes=(*result.notes, *dict.fromkeys(notes)))


def _share(name: str, source: Any, shelf: Shelf, selection: Mapping[str, Any]) -> Share:
    task: SeriesTask = shelf.task(name)
    series, _ = read_series(source, task.reading, selection)
    explainer = Explainer(
        task, series, lambda: [series_of(lesson, series.channels) for lesson in shelf.lessons(name)]
    )
    return Share.of(task, task.judge(series), task.tracker(), explainer)
