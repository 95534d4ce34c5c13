"""Which task an input belongs to."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from wonted.arrays import from_arrays, unnest
from wonted.errors import WontedError
from wonted.phrases import listed
from wonted.reading.options import Reading
from wonted.reading.read import Table, has_channels, load_tables, read_series, split_by
from wonted.reading.series import Series
from wonted.series.baseline import FEWEST_ROWS
from wonted.series.channels import Channels, Kind
from wonted.tasks.kinds import TaskCache

# Enough to rank tasks by, however long the input is.
RANKED_ROWS = 5000
FAMILY_OPTIONS = ("by", "pivot", "every", "off", "time_format", "timezone", "encoding")


def split_by_task(
    source: Any, name: str, cache: TaskCache, options: Mapping[str, Any]
) -> tuple[Mapping[str, list[Table]], dict[str, Any]]:
    """A lesson's rows by task. A machine that is new, or starts afresh, is read like its family."""
    tables = tables_for(source, name, cache, options)
    inputs = inputs_by_task(tables, name, cache, options.get("by"))
    if short := too_short(inputs, cache.family(name)):
        (first, [table, *others]), *rest = (pair for pair in inputs.items() if pair[0] not in short)
        note = f"Not taught, with fewer than {FEWEST_ROWS} rows: {listed(short)}."
        inputs = dict([(first, [replace(table, notes=(*table.notes, note)), *others]), *rest])
    sister = next(iter(cache.family(name).values()), None)
    family = sister.reading if sister and sister.reading.get("by") else {}
    inherited = {key: family[key] for key in FAMILY_OPTIONS if family.get(key) is not None}
    inherited |= sister.model if sister and family else {}
    return inputs, {**inherited, **options}


def too_short(inputs: Mapping[str, list[Table]], known: Collection[str]) -> list[str]:
    """The new machines with too few rows to be taught, unless there are no others."""
    rows = {name: sum(len(table.frame) for table in tables) for name, tables in inputs.items()}
    short = [name for name in inputs if name not in known and rows[name] < FEWEST_ROWS]
    return short if len(short) < len(inputs) else []


def tables_for(
    source: Any, name: str | None, cache: TaskCache, options: Mapping[str, Any]
) -> list[Table]:
    """The input's tables, in the given encoding or else the one that its possible tasks share."""
    tasks = cache.settings() if name is None else cache.family(name)
    stored = {settings.reading.get("encoding") for settings in tasks.values()}
    return load_tables(source, options.get("encoding", stored.pop() if len(stored) == 1 else None))


def inputs_by_task(
    tables: list[Table], name: str, cache: TaskCache, by: str | None = None
) -> Mapping[str, list[Table]]:
    """The rows for the named task or, where the name is a family's, for each machine's task.

    A family is the tasks NAME/MACHINE that were, or are now to be, split from one table `by` a
    column. The last slash in a name always parts the family from the machine.
    """
    known = cache.family(name)
    stored = next((settings.reading.get("by") for settings in known.values()), None)
    member = stored is not None and name in known
    by = by or stored
    if by is None or (member and not has_channels(tables, Reading(channels=(by,)))):
        return {name: tables}
    family = name.rpartition("/")[0] if member else name
    parts = split_by(tables, by).items()
    machines = {f"{family}/{machine.replace('/', '%2F')}": part for machine, part in parts}
    if not member:
        return machines
    if name not in machines:
        raise WontedError(f'{tables[0].source} has no rows for "{name}" in column "{by}".')
    return {name: machines[name]}


def route(
    tables: list[Table], cache: TaskCache, selection: Mapping[str, Any]
) -> tuple[str, list[str]]:
    """The one task, or family of tasks, with the tables' channels, and notes on the choice."""
    readings = {name: Reading.of(settings.reading) for name, settings in cache.settings().items()}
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
        return families.pop(), []

    ranked = _closest_first(fitting, tables, cache, selection)
    # Tasks that share one network share what is normal, so any of them will do.
    group = cache.task(ranked[0]).group
    if group is not None and all(cache.task(name).group == group for name in ranked):
        return ranked[0], [
            f'Checked against "{ranked[0]}", the closest of {len(ranked):,} tasks that share a'
            " network. Name the task if a fault could make the machine look like its sister."
        ]
    raise WontedError(
        f"{source} has the channels of {len(ranked):,} tasks, and a faulty machine can look like"
        f" its healthy sister. Name one with --task. Closest first: {listed(ranked)}."
    )


def _family(name: str, reading: Reading) -> str:
    return name.rpartition("/")[0] if reading.by else name


def _closest_first(
    readings: Mapping[str, Reading],
    tables: list[Table],
    cache: TaskCache,
    selection: Mapping[str, Any],
) -> list[str]:
    """By how far the input's mean and deviation lie from each task's, on that task's scale."""

    @lru_cache
    def sample(reading: Reading) -> Series | None:
        try:
            return read_series(tables, reading, selection)[0].part(slice(0, RANKED_ROWS))
        except WontedError:
            return None

    def distance(name: str) -> float:
        if (series := sample(readings[name])) is None:
            return math.inf
        channels = from_arrays(Channels, unnest("channels", cache.calibration(name)))
        signal = channels.signals(series).signal
        deviation = np.log(signal.std(axis=1) + 0.01)[channels.kind == Kind.MEASUREMENT]
        return float(np.abs(signal.mean(axis=1)).sum() + np.abs(deviation).sum()) / len(signal)

    return sorted(readings, key=distance)
