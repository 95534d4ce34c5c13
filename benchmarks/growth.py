"""Time what must stay quick as a task ages, and compare series with another version's.

python -m benchmarks.growth DATA [--against SRC] [--only TABLE]...

SRC is the `src` folder of another checkout. NUMBA_CPU_NAME=haswell holds both to AVX2.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import datasets
from benchmarks.plants.sets import machines
from benchmarks.speed import CHECKED, TAUGHT, seconds, waves
from benchmarks.tables import print_table
from wonted import Detector

SIGNALS, CORRECTIONS, CORRECTION_ROWS, SEGMENT_ROWS = 4, 200, 200, 10


def _learn_and_check(*pairs: tuple[object, object]) -> None:
    for lesson, later in pairs:
        detector = Detector()
        detector.learn("machine", lesson)
        detector.check(later)


def _workloads(data: str) -> dict[str, float]:
    long = [x for x in datasets(data, "tsb-u") if x.rows >= TAUGHT + CHECKED]
    frames = [x.read()[0][: TAUGHT + CHECKED] for x in long[:: len(long) // SIGNALS][:SIGNALS]]
    work = {
        f"{SIGNALS} tsb-u signals": [(frame[:TAUGHT], frame[TAUGHT:]) for frame in frames],
        "50 generated channels": [(waves(TAUGHT, 50, 0), waves(CHECKED, 50, 1))],
        "The wind set": [(x.lesson, x.tests["later"][0]) for x in machines(data, "wind")],
    }
    _learn_and_check((waves(TAUGHT, 3, 0), waves(TAUGHT, 3, 1)))
    times = {}
    for name, pairs in work.items():
        repeats = 5 if "tsb" in name else 1
        times[name] = min(_once(partial(_learn_and_check, *pairs)) for _ in range(repeats))
    return times


def _once(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def versions(data: str, against: str | None) -> None:
    rows = [{"What": name, "Seconds": took} for name, took in _workloads(data).items()]
    if against:
        call = f"from benchmarks import growth as g; print(g.json.dumps(g._workloads({data!r})))"
        paths = os.pathsep.join([against, str(Path(__file__).parents[1])])
        printed = subprocess.check_output(
            [sys.executable, "-c", call], env={**os.environ, "PYTHONPATH": paths}
        )
        for row, took in zip(rows, json.loads(printed).values(), strict=True):
            row |= {"The other version": took, "Times as fast": f"{took / row['Seconds']:.1f}"}
    print_table(f"Learn {TAUGHT:,} rows and check {CHECKED:,}; the wind set as it is", rows)


def segments(data: str, against: str | None) -> None:
    detector, rows = Detector(), np.arange(CHECKED // 2)
    detector.learn(
        "machine", pd.DataFrame(waves(TAUGHT, 4, 0), pd.to_datetime(rows[:TAUGHT], unit="s"))
    )
    table = []
    for name, times in {
        "Unbroken": rows,
        f"In {SEGMENT_ROWS}s": rows + rows // SEGMENT_ROWS * 600,
    }.items():
        frame = pd.DataFrame(waves(len(rows), 4, 1), pd.to_datetime(times, unit="s"))
        table.append({"Rows": name, "Seconds": seconds(partial(detector.check, frame), 3)})
    print_table(f"Check {len(rows):,} rows of 4 channels", table)


def corrections(data: str, against: str | None) -> None:
    table = []
    for channels in (1, 50):
        with (
            tempfile.TemporaryDirectory() as folder,
            Detector(Path(folder, "plant.db")) as detector,
        ):
            lesson, today = waves(TAUGHT, channels, 0), waves(TAUGHT, channels, 1)
            today[5000:5200, 0] += 3
            detector.learn("warm-up", lesson)
            detector.learn("warm-up", today[5000:5200])
            first = _once(partial(detector.learn, "machine", lesson))
            check = partial(detector.check, today, "machine")
            before, times = seconds(check, 5), []
            for number in range(CORRECTIONS):
                rows = waves(CORRECTION_ROWS, channels, 2 + number)
                rows[:, number % channels] += 4 * 1.05 ** (number // 2) * (-1) ** number
                times.append(_once(partial(detector.learn, "machine", rows)))
            table.append(
                {
                    "Channels": channels,
                    "First lesson": first,
                    "Corrections 1 to 5": f"{np.median(times[:5]):.4f}",
                    "196 to 200": f"{np.median(times[-5:]):.4f}",
                    "Check before": f"{before:.4f}",
                    "Check after": f"{seconds(check, 5):.4f}",
                }
            )
    print_table(f"Seconds, for {TAUGHT:,} rows and corrections of {CORRECTION_ROWS}", table)


TABLES = {table.__name__: table for table in (versions, segments, corrections)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--against", metavar="SRC")
    parser.add_argument("--only", action="append", choices=TABLES)
    given = parser.parse_args()
    for table in given.only or TABLES:
        TABLES[table](given.data, given.against)


if __name__ == "__main__":
    main()
