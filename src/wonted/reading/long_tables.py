"""Knowing a table that holds several tags or machines in turn, one to a row."""

from collections.abc import Collection

import numpy as np

from wonted.errors import WontedError
from wonted.phrases import listed
from wonted.reading.decoding.sources import groups
from wonted.reading.instants import Times
from wonted.reading.table import Table, words

TAG_WORDS = {"tag", "tagname", "sensor", "signal", "metric", "variable", "parameter", "point"}
TAG_WORDS |= {"channel", "item", "field", "measurement", "name"}
MACHINE_WORDS = {"machine", "device", "asset", "host", "unit", "equipment", "station", "instance"}
# Rows to look at, and the share of them that repeat a time or change tag in a long table.
FEWEST_ROWS, LOOKED_AT, OFTEN = 20, 200_000, 0.2


def refuse_long(table: Table, times: Times, others: list[str], channels: Collection[str]) -> None:
    """Refuse to take several tags or machines for one series. `others` may name them."""
    if len(times) < FEWEST_ROWS or not others:
        return
    rows = np.argsort(times, kind="stable")[:LOOKED_AT]
    repeats = np.diff(times[rows]) == np.timedelta64(0)
    for name in others:
        parts = set(words(name))
        named = name not in channels and parts & (TAG_WORDS | MACHINE_WORDS)
        if repeats.mean() < OFTEN and not named:
            continue
        codes, labels = groups(table.take(rows), name)
        changes = np.diff(codes) != 0
        # Rows of one time must differ in this column, and tags must take turns.
        parted = not repeats.any() or changes[repeats].mean() > 1 - OFTEN
        if 1 < len(labels) <= len(rows) / 4 and changes.mean() >= OFTEN and parted:
            by, pivot = f'--by "{name}"', f'--pivot "{name}" --every 1min'
            if parts & MACHINE_WORDS or not (len(channels) == 1 or parts & TAG_WORDS):
                advice = f"Teach it with {by} for one task per machine (or, for tags, {pivot})."
            else:
                advice = f"Teach it with {pivot} for one task over all tags (or {by} for one each)."
            raise WontedError(
                f'{table.source} holds several series in turn, named in "{name}": {listed(labels)}.'
                f' {advice} If it is one series, give --ignore "{name}".'
            )
