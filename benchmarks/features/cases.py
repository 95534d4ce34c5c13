"""Each feature: set up at a size, it gives the work to time. That takes the number of its run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import wonted
from benchmarks.features.inputs import mill, saved, washers
from benchmarks.features.interfaces import INTERFACES, STORE, Interface
from wonted import Detector

TAUGHT, WIDE_ROWS, SHOTS, SEGMENT_ROWS = 5000, 2000, 10, 40

type Work = Callable[[int], object]


class Feature(NamedTuple):
    what: str
    size: int
    """The small one."""
    set_up: Callable[[Interface, int], Work]
    interfaces: tuple[str, ...] = INTERFACES


def taught(lesson: object = None, **options: object) -> Detector:
    detector = Detector(STORE)
    detector.learn("mill", mill(TAUGHT, 0) if lesson is None else lesson, **options)
    return detector


def learn(through: Interface, rows: int, **options: object) -> Work:
    file = saved(mill(rows, 0))
    return lambda run: through.learn(f"mill{run}", file, **options)


def learn_wide(through: Interface, channels: int) -> Work:
    file = saved(mill(WIDE_ROWS, 0, channels=channels))
    return lambda run: through.learn(f"mill{run}", file)


def check(through: Interface, rows: int, **options: object) -> Work:
    taught(**options)
    file = saved(mill(rows, 1, faults=True))
    return lambda _: through.check("mill", file)


def check_segments(through: Interface, rows: int) -> Work:
    taught()
    table = mill(rows, 1, faults=True)
    table.index += pd.to_timedelta(np.arange(rows) // SEGMENT_ROWS, "h")
    file = saved(table)
    return lambda _: through.check("mill", file)


def correct(through: Interface, taught_rows: int) -> Work:
    taught(mill(taught_rows, 0))
    return lambda run: through.learn("mill", saved(mill(200, 1) + 9 * (run + 1) * ONE_SENSOR))


def add_fault(through: Interface, taught_rows: int) -> Work:
    taught(mill(taught_rows, 0))
    return lambda run: through.fault("mill", saved(mill(200, run) + 9 * ONE_SENSOR), f"jam{run}")


def stream(through: Interface, rows: int, channels: int = 8, block: int = 1000) -> Work:
    taught(mill(WIDE_ROWS, 0, channels=channels))
    file = saved(mill(rows, 1, faults=True, channels=channels))
    return lambda _: through.stream("mill", file, block)


def stream_wide(through: Interface, channels: int) -> Work:
    return stream(through, WIDE_ROWS, channels, block=100)


def scan(_: Interface, rows: int) -> Work:
    table = mill(rows, 1, faults=True)
    return lambda _: wonted.scan(table)


def report(_: Interface, rows: int) -> Work:
    result = taught().check(mill(rows, 1, faults=True))
    return lambda _: result.report("today.html")


def evaluate(_: Interface, rows: int) -> Work:
    table = mill(rows, 1, faults=True)
    return lambda _: wonted.evaluate(table, teach_rows=4000)


def open_store(_: Interface, tasks: int) -> Work:
    with Detector(STORE) as detector:
        for number in range(tasks):
            detector.learn(f"mill {number}", mill(200, number))
    return lambda _: Detector(STORE).check(mill(200, 1), "mill 0")


def learn_photos(through: Interface, photos: int) -> Work:
    folders = [washers(Path(f"good{run}"), photos, run * photos) for run in range(RUNS)]
    return lambda run: through.learn(f"washer{run}", folders[run])


def check_photos(through: Interface, photos: int) -> Work:
    Detector(STORE).learn("washer", washers(Path("good"), SHOTS, 0))
    new = washers(Path("new"), photos, SHOTS)
    return lambda _: through.check("washer", new)


# The first run pays for imports and compiling, and is not counted.
RUNS = 3
ONE_SENSOR = np.eye(9)[2]
CONDITIONS = {"context": "sensor 0", "cycle": 48, "limit": "sensor 3 > 90"}
PYTHON = INTERFACES[:1]

FEATURES = {
    "learn": Feature("`learn` (rows)", 20_000, learn),
    "learn-context": Feature(
        "The same with a context, a cycle and a limit", 20_000, partial(learn, **CONDITIONS)
    ),
    "learn-wide": Feature(f"`learn` {WIDE_ROWS:,} rows (channels)", 50, learn_wide),
    "check": Feature("`check` (rows)", 20_000, check),
    "check-context": Feature(
        "The same with a context, a cycle and a limit", 20_000, partial(check, **CONDITIONS)
    ),
    "check-segments": Feature(f"The same in segments of {SEGMENT_ROWS}", 20_000, check_segments),
    "correct": Feature("A correction of 200 rows (rows taught)", 10_000, correct),
    "fault": Feature("A known fault of 200 rows (rows taught)", 10_000, add_fault),
    "stream": Feature("A stream, in blocks of 1,000 (rows)", 10_000, stream),
    "stream-wide": Feature(f"{WIDE_ROWS:,} rows in blocks of 100 (channels)", 50, stream_wide),
    "learn-photos": Feature("`learn` (photos)", 3, learn_photos),
    "check-photos": Feature("`check` (photos)", 3, check_photos),
    "scan": Feature("`scan` (rows)", 20_000, scan, PYTHON),
    "report": Feature("A report (rows)", 20_000, report, PYTHON),
    "evaluate": Feature("`evaluate` (rows)", 20_000, evaluate, PYTHON),
    "open": Feature("Open a store and check 200 rows (tasks)", 20, open_store, PYTHON),
    **{
        f"{verb.__name__}-{method}": Feature(
            f"`{verb.__name__}`, {method} (rows)", size, partial(verb, method=method), PYTHON
        )
        for method in ("dcdetector", "arcade")
        for verb, size in ((learn, 2000), (check, 10_000))
    },
}
