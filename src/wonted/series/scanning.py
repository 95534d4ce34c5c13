"""With nothing taught: learn from the rows that do not stand out, and check all of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wonted.errors import WontedError
from wonted.methods import DEFAULT_METHOD
from wonted.methods.nearest.series import Nearest
from wonted.reading.options import READING_OPTIONS, SELECTION_OPTIONS, Reading
from wonted.reading.read import load_tables, read_series, split_by
from wonted.series.assembly import Share, assemble
from wonted.series.explaining import Explainer
from wonted.series.fitting import calibrate, learn
from wonted.series.preparing import prepare
from wonted.series.result import SeriesResult
from wonted.series.screening import by_row, screen
from wonted.series.task import load
from wonted.store.records import Settings


def scan(source: Any, options: Mapping[str, Any]) -> SeriesResult:
    known = READING_OPTIONS | SELECTION_OPTIONS
    for option in sorted(options.keys() - known):
        raise WontedError(f'scan has no option "{option}". It takes: {", ".join(sorted(known))}.')
    tables, by = load_tables(source, options.get("encoding")), options.get("by")
    machines = {None: tables} if by is None else split_by(tables, by)
    return assemble([_scan(name, rows, options) for name, rows in machines.items()])


def _scan(name: str | None, source: Any, options: Mapping[str, Any]) -> Share:
    reading = Reading.of({key: options[key] for key in READING_OPTIONS & options.keys()})
    selection = {key: options[key] for key in SELECTION_OPTIONS & options.keys()}
    series, reading = read_series(source, reading, selection)
    calm = screen(series, prepare([series], reading.step), repeats=True).lesson
    prepared = prepare([calm], reading.step)

    method = Nearest()
    learned = learn(method, prepared.lessons(""))
    calibration = calibrate("", prepared, reading, learned)
    settings = Settings("series", DEFAULT_METHOD, reading=reading.stored())
    task = load(name, settings, method, learned.state, calibration)

    scored = task.judge(series)
    if learned.held_out:  # a row that was learned from finds itself, so it takes its held-out score
        held_out = task.calibrated(by_row(learned.held_out[""], prepared.spans, len(series)))
        scores = scored.channel_scores[:, task.columns]
        scored.channel_scores[:, task.columns] = np.where(held_out > scores, held_out, scores)
    return Share.of(task, scored, task.tracker(), Explainer(task, series, lambda: [calm]))
