"""The routes that take tables or photos: learn, check, known faults and previews."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Query

from wonted.errors import WontedError
from wonted.live.checks import checks_of, keep
from wonted.live.incident_data import photo_data
from wonted.live.web import responses
from wonted.live.web.bodies import FORMS, TABLE_FORMS, Sent, describing
from wonted.live.web.parameters import (
    CheckOptions,
    FaultOptions,
    InputOptions,
    LearnOptions,
    PreviewOptions,
    Running,
    known,
)
from wonted.live.web.responses import Answer, Json
from wonted.methods import DEFAULT_METHOD
from wonted.phrases import listed
from wonted.reading.options import READING_OPTIONS, SELECTION_OPTIONS, Reading
from wonted.reading.read import Table, has_channels, load_tables, read_series, split_by
from wonted.reading.table import matching
from wonted.series.lessons import reading_for
from wonted.series.notes import reading_notes
from wonted.series.settings import with_options
from wonted.store.records import MODEL_OPTIONS, Settings
from wonted.store.tables import Store

PREVIEW_ROWS = 5

router = APIRouter()


@router.post("/tasks/{task:path}/learn", openapi_extra=describing(FORMS))
def learn(
    task: str, options: Annotated[LearnOptions, Query()], body: Sent, monitor: Running
) -> Answer:
    """Teach one lesson of normal rows or photos. The first lesson makes the task.

    One that would let known faults pass is refused with their names in `faults`, unless by `force`.
    """
    settings = None if options.replace else _settings(monitor.detector.store, task)
    with body.opened(_encoding(options, settings)) as upload:
        _refuse_another_task(monitor.detector.store, task, settings, upload.source)
        taught = monitor.detector.learn(task, upload.source, **options.given())
    return Answer(responses.receipt(taught, upload.shown, upload.notes))


@router.post("/check", openapi_extra=describing(FORMS))
def check(options: Annotated[CheckOptions, Query()], body: Sent, monitor: Running) -> Answer:
    """Judge rows or photos against a task, or the one that fits. `keep` stores the incidents.

    `photos` has each photo's verdict and, on request, its `pictures`.
    """
    store, task = monitor.detector.store, options.task
    settings = _settings(store, task)
    with body.opened(_encoding(options, settings)) as upload:
        _refuse_another_task(store, task, settings, upload.source)
        result = monitor.detector.check(upload.source, task, **options.given(SELECTION_OPTIONS))
        checks, verdicts = list(checks_of(result, monitor.incidents, upload.shown)), []
        for verdict, checked in zip(getattr(result, "verdicts", ()), checks, strict=False):
            told = {"path": checked.source, "task": verdict.task, "score": verdict.score}
            if options.pictures == "small":
                told["thumbnail"] = responses.thumbnail(verdict)
            elif options.pictures and (data := photo_data(verdict)):
                told["pictures"] = responses.pictures(store, verdict.task, data)
            verdicts.append(told | {"incident": checked.origin if checked.found else None})
    if options.keep:
        keep(monitor, checks)
    events = [each.event for checked in checks for each in checked.found]
    return Answer(
        result.to_dict()
        | {"incidents": [{"id": event.id, **event.incident.to_dict()} for event in events]}
        | {"notes": [*upload.notes, *map(upload.shown, result.notes)]}
        | {"scores": result.scores.tolist()}
        | ({"photos": verdicts} if verdicts else {})
    )


@router.post("/faults/{task:path}", openapi_extra=describing(FORMS))
def add_fault(
    task: str, options: Annotated[FaultOptions, Query()], body: Sent, monitor: Running
) -> Answer:
    """Keep rows or photos that must alarm, under a `name`. They train nothing."""
    detector, selection = monitor.detector, options.given(SELECTION_OPTIONS)
    with body.opened(_encoding(options, _settings(detector.store, known(monitor, task)))) as upload:
        fault = detector.add_fault(task, upload.source, options.name, **selection)
    return Answer({"fault": responses.fault(fault)})


@router.post("/preview", openapi_extra=describing(TABLE_FORMS))
def preview(options: Annotated[PreviewOptions, Query()], body: Sent, monitor: Running) -> Answer:
    """How tables would be read, for a `task` if one is named. Nothing is stored.

    `fits` names the tasks that have these channels. What stops the reading is in `problem`.
    """
    store = monitor.detector.store
    settings = None if options.replace else _settings(store, options.task)
    with body.opened(_encoding(options, settings)) as upload:
        tables = load_tables(upload.source)
    fits = _fitting(store, tables)
    if options.task is None and fits:
        settings = _settings(store, fits[0])
    answer: Json = {"columns": list(tables[0].names), "fits": fits}
    try:
        _refuse_another_task(store, options.task, settings, tables)
        return Answer(answer | _understood(tables, settings, options))
    except WontedError as error:
        return Answer(answer | {"problem": responses.cause(error, store)})


def _understood(tables: list[Table], settings: Settings | None, options: LearnOptions) -> Json:
    settings = settings or Settings("series", DEFAULT_METHOD)
    settings = replace(settings, reading={**settings.reading, **options.given(READING_OPTIONS)})
    reading = reading_for(with_options(settings, options.given(MODEL_OPTIONS)))
    several = reading.by and (options.by or matching(reading.by, tables[0].names))
    machines = split_by(tables, reading.by) if several and reading.by else {}
    first = next(iter(machines.values()), tables)
    series, reading = read_series(first, reading, options.given(SELECTION_OPTIONS))
    head = range(min(len(series), PREVIEW_ROWS))
    times = [moment and moment.isoformat() for moment in map(series.time_at, [*head, -1])]
    return {
        "machines": list(machines),
        "rows": len(series),
        "start": times[0],
        "end": times[-1],
        "channels": series.channels,
        "head": [{"time": times[row], "values": series.values[row].tolist()} for row in head],
        "notes": reading_notes(series, reading),
    }


def _settings(store: Store, name: str | None) -> Settings | None:
    """A task's settings. For a family's name, those of its first machine."""
    names = [name, *store.names_under(name)[:1]] if name else []
    return next((task.settings for name in names if (task := store.task(name))), None)


def _encoding(options: InputOptions, settings: Settings | None) -> str | None:
    stored: Mapping[str, Any] = settings.reading if settings else {}
    return options.encoding or stored.get("encoding")


def _fitting(store: Store, tables: list[Table]) -> list[str]:
    """The tasks, or families of them, whose channels the tables have."""
    fits, found = cache(lambda reading: has_channels(tables, reading)), []
    for name in store.names():
        if (settings := _settings(store, name)) and settings.reading.get("channels"):
            reading = Reading.of(settings.reading)
            with suppress(WontedError):
                whole_family = reading.by and matching(reading.by, tables[0].names)
                found += [name.rpartition("/")[0] if whole_family else name] * fits(reading)
    return list(dict.fromkeys(found))


def _refuse_another_task(
    store: Store, task: str | None, settings: Settings | None, source: Any
) -> None:
    """A file that lacks a channel has lost a sensor, unless it is better explained as another's."""
    if not (settings and settings.reading.get("channels") and _are_tables(source)):
        return
    reading = Reading.of(settings.reading)
    if reading.pivot or has_channels(source, reading) or not source[0].named:
        return
    channels = reading.channels or ()
    missing = [channel for channel in channels if not matching(channel, source[0].names)]
    fits = [name for name in _fitting(store, source) if name != task]
    if missing and (fits or 2 * len(missing) > len(channels)):
        remedy = f"It has the channels of: {listed(fits)}." if fits else "Teach it as a new one."
        raise WontedError(
            f"This looks like another task. {source[0].source} has no column"
            f""" {listed(f'"{name}"' for name in missing)}, which "{task}" needs. {remedy}"""
        )


def _are_tables(source: Any) -> bool:
    return isinstance(source, list) and bool(source) and isinstance(source[0], Table)
