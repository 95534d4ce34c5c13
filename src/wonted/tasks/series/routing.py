"""Which task an input belongs to."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from wonted.arrays import unnest
from wonted.data.limits import check_name
from wonted.data.profile import ChannelKind, Profile, Stretch
from wonted.data.read import Table, has_channels, load_tables, split_by
from wonted.data.reading import Reading
from wonted.data.stretches import stretch_of
from wonted.errors import WontedError
from wonted.tasks.protocol import Shelf
from wonted.tasks.series.lessons import read_series, reading_of
from wonted.tasks.series.notes import listed

# Enough to rank tasks by, however long the input is.
RANKED_ROWS = 5000


def lessons_by_machine(task: str, source: Any, by: str | None) -> Mapping[str, list[Table]]:
    """The tables of each task that `source` teaches: with `by`, one named TASK/MACHINE for each."""
    tables = load_tables(source)
    if by is None:
        return {task: tables}
    # The last slash in a task's name always parts the family from the machine.
    machines = split_by(tables, by).items()
    lessons = {f"{task}/{machine.replace('/', '%2F')}": part for machine, part in machines}
    for name in lessons:
        check_name(name)
    return lessons


def inputs_by_task(tables: list[Table], name: str, shelf: Shelf) -> Mapping[str, list[Table]]:
    """The rows for the named task or, where it names a family, for each machine's."""
    if name in shelf:
        by = shelf.task(name).reading.by
        if by is None or not has_channels(tables, Reading(channels=(by,))):
            return {name: tables}
        machines = lessons_by_machine(name.rpartition("/")[0], tables, by)
        if name not in machines:
            raise WontedError(f'{tables[0].source} has no rows for "{name}" in column "{by}".')
        return {name: machines[name]}
    members = (s for task, s in shelf.settings().items() if task.rpartition("/")[0] == name)
    return lessons_by_machine(name, tables, next((s.reading.get("by") for s in members), None))


def route(tables: list[Table], shelf: Shelf, selection: Mapping[str, Any]) -> str:
    """The one task, or family of tasks, with the tables' channels."""
    readings = {name: reading_of(settings.reading) for name, settings in shelf.settings().items()}
    source = tables[0].source
    if not readings:
        raise WontedError(
            f"There is no series task to check {source} against. Teach one with learn,"
            " name another store, or use scan to see what stands out within the data."
        )
    fitting = {name: r for name, r in readings.items() if has_channels(tables, r)}
    if not fitting and len(readings) > 1:
        raise WontedError(
            f"No task has the channels of {source}. Name one with --task to see what is missing:"
            f" {listed(list(readings))}."
        )
    fitting = fitting or readings  # the only task's reader says best what is missing
    families = {_family(name, reading) for name, reading in fitting.items()}
    if len(families) == 1:
        return families.pop()

    ranked = _closest_first(fitting, tables, shelf, selection)
    # Tasks that share one network share what is normal, so none can hide another's fault.
    group = shelf.task(ranked[0]).group
    if group is not None and all(shelf.task(name).group == group for name in ranked):
        return ranked[0]
    raise WontedError(
        f"{source} has the channels of {len(ranked):,} tasks, and a faulty machine can look like"
        f" its healthy sister. Name one with --task. Closest first: {listed(ranked)}."
    )


def _family(name: str, reading: Reading) -> str:
    return name.rpartition("/")[0] if reading.by else name


def _closest_first(
    readings: Mapping[str, Reading], tables: list[Table], shelf: Shelf, selection: Mapping[str, Any]
) -> list[str]:
    """By how far the input's mean and spread lie from each task's, in that task's spreads."""

    @cache
    def sample(reading: Reading) -> Stretch | None:
        try:
            series, _ = read_series(tables, reading, selection)
        except WontedError:
            return None
        return stretch_of(series, 0, min(len(series), RANKED_ROWS))

    def distance(name: str) -> float:
        if (stretch := sample(readings[name])) is None:
            return math.inf
        profile = Profile(**unnest("Profile", shelf.calibration(name)))
        signal = profile.signal(stretch)
        spread = np.log(signal.std(axis=0) + 0.01)[profile.kind == ChannelKind.MEASUREMENT]
        return float(np.abs(signal.mean(axis=0)).sum() + np.abs(spread).sum()) / signal.shape[1]

    return sorted(readings, key=distance)
