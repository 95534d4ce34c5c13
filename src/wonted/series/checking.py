"""Checking a series against its task, or with nothing taught against itself."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wonted.errors import WontedError
from wonted.methods import DEFAULT_METHOD
from wonted.methods.nearest.series import Nearest
from wonted.methods.protocol import Learned
from wonted.phrases import listed
from wonted.reading.options import READING_OPTIONS, SELECTION_OPTIONS
from wonted.reading.read import load_tables, read_series, split_by
from wonted.series.baseline import Fitting
from wonted.series.lessons import reading_for, series_of
from wonted.series.notes import check_notes
from wonted.series.result import SeriesResult, TaskResult, assemble
from wonted.series.routing import inputs_by_task, route, tables_for, too_short
from wonted.series.screening import screen
from wonted.series.settings import kinds_of, with_options
from wonted.series.task import SeriesTask, calibrated, load, save
from wonted.store.records import MODEL_OPTIONS, Settings
from wonted.tasks.kinds import TaskCache


def check(
    source: Any, name: str | None, cache: TaskCache, selection: Mapping[str, Any]
) -> SeriesResult:
    tables = tables_for(source, name, cache, selection)
    name, notes = route(tables, cache, selection) if name is None else (name, [])
    inputs, known = inputs_by_task(tables, name, cache), cache.family(name)
    short = too_short(inputs, known) if known else []
    if known and (new := [task for task in inputs if task not in known and task not in short]):
        raise WontedError(
            f"{tables[0].source} has machines that were not taught: {listed(new)}. Teach them with"
            f' learn "{name}" on their normal rows, or check one machine with --task.'
        )
    taught = {task: rows for task, rows in inputs.items() if task not in short}
    by_task = [_checked(task, rows, cache, selection) for task, rows in taught.items()]
    own = [check_notes(one.scored, one.task.model.baseline) for one in by_task]
    for task in short:
        by_task.append(_unjudged(replace(by_task[0].task, name=task), inputs[task], selection))
        own.append(["Not judged: it was never taught."])
    if absent := [task for task in known if task not in inputs]:
        notes.append(f"Not checked, for want of rows: {listed(absent)}.")
    return replace(assemble(by_task), notes=(*_named_notes(by_task, own), *notes))


def scan(source: Any, options: Mapping[str, Any]) -> SeriesResult:
    """Learn from the rows that do not stand out, and check all of them."""
    known = READING_OPTIONS | SELECTION_OPTIONS | MODEL_OPTIONS
    for option in sorted(options.keys() - known):
        raise WontedError(f'scan has no option "{option}". It takes: {", ".join(sorted(known))}.')
    tables, by = load_tables(source, options.get("encoding")), options.get("by")
    machines = {None: tables} if by is None else split_by(tables, by)
    scanned, refused = {}, {}
    for name, rows in machines.items():
        try:
            scanned[name] = _scanned(name, rows, options)
        except WontedError as error:
            refused[name] = error
    if not scanned:
        raise next(iter(refused.values()))
    sister = next(iter(scanned.values())).task
    by_task = [
        scanned.get(name) or _unjudged(replace(sister, name=name), rows, options)
        for name, rows in machines.items()
    ]
    own = [[f"Not judged. {refused[name]}"] if name in refused else [] for name in machines]
    return replace(assemble(by_task), notes=_named_notes(by_task, own))


def _named_notes(by_task: Sequence[TaskResult], more: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Each task's notes, once. One that is not true of all the machines names its own."""
    machines: dict[str, list[str]] = {}
    for one, own in zip(by_task, more, strict=True):
        for note in dict.fromkeys((*one.scored.series.notes, *own)):
            machines.setdefault(note, []).append(str(one.task.name).replace("%2F", "/"))
    return tuple(
        note if len(names) == len(by_task) else f"{listed(names)}: {note}"
        for note, names in machines.items()
    )


def _unjudged(task: SeriesTask, source: Any, options: Mapping[str, Any]) -> TaskResult:
    """The rows of a machine that has too little to learn from, as an outage of another's task."""
    selection = {key: options[key] for key in SELECTION_OPTIONS & options.keys()}
    series = read_series(source, task.reading, selection)[0]
    scored = task.model.score(replace(series, values=np.full_like(series.values, np.nan)))
    return TaskResult(task, scored, task.tracker().feed(scored, last=True))


def _checked(name: str, source: Any, cache: TaskCache, selection: Mapping[str, Any]) -> TaskResult:
    task: SeriesTask = cache.task(name)
    scored = task.model.score(read_series(source, task.reading, selection)[0])
    return TaskResult(
        task,
        scored,
        task.tracker().feed(scored, last=True),
        lambda: [series_of(lesson, task.reading) for lesson in cache.lessons(name)],
    )


def _scanned(name: str | None, source: Any, options: Mapping[str, Any]) -> TaskResult:
    def given(names: frozenset[str]) -> dict[str, Any]:
        return {key: options[key] for key in names & options.keys()}

    asked = Settings("series", DEFAULT_METHOD, reading=given(READING_OPTIONS))
    asked = with_options(asked, given(MODEL_OPTIONS))
    series, reading = read_series(source, reading_for(asked), given(SELECTION_OPTIONS))
    kinds, cycle = kinds_of(asked.model, series.channels)
    normal = screen(series, kinds, repeats=True).lesson

    method, fitting = Nearest(), Fitting.of(normal, kinds, cycle)
    lessons = fitting.lesson("")
    learned = method.learn(lessons) if lessons else Learned({}, {})
    calibration = save(calibrated(method, "", fitting, learned), normal)
    task = load(name, replace(asked, reading=reading.stored()), method, learned.state, calibration)
    # A row that was learned from finds itself, so it takes its held-out statistic.
    scored = task.model.score(series, at_least=fitting.by_row(learned.held_out.get("", ())))
    return TaskResult(task, scored, task.tracker().feed(scored, last=True), lambda: [normal])
