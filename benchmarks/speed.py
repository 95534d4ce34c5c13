"""Print the speed tables for series, with the peers measured in the same run.

python -m benchmarks.speed [TABLE]...
"""

import argparse
import multiprocessing
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.tables import print_table
from wonted import Detector

TAUGHT, CHECKED, PEER_WINDOW = 10_000, 100_000, 100


def waves(rows: int, channels: int, seed: int) -> np.ndarray:
    values = np.random.default_rng(seed).normal(0, 0.2, (rows, channels))
    for channel in range(channels):
        values[:, channel] += np.sin(np.arange(rows) / (7 + channel * 1.3))
    return values


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median, after a first run that pays for imports and compiling."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def peers(_: Path) -> None:
    import stumpy
    from pyod.models.iforest import IForest

    taught, checked = waves(TAUGHT, 1, 0)[:, 0], waves(CHECKED, 1, 1)[:, 0]

    def ours() -> None:
        detector = Detector()
        detector.learn("wave", taught)
        detector.check(checked)

    def forest() -> None:
        model = IForest().fit(sliding_window_view(taught, PEER_WINDOW))
        model.decision_function(sliding_window_view(checked, PEER_WINDOW))

    def join() -> None:
        stumpy.stump(checked, PEER_WINDOW, taught, ignore_trivial=False)

    times = {
        "wonted nearest": seconds(ours, 9),
        "PyOD IForest": seconds(forest, 5),
        "stumpy join": seconds(join, 1),
    }
    _compare(f"Learn {TAUGHT:,} rows and check {CHECKED:,}, one channel", times)


def _long_check(rows: int) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of the whole process, input included."""
    detector, checked = Detector(), pd.DataFrame(waves(rows, 20, 1))
    detector.learn("machine", pd.DataFrame(waves(TAUGHT, 20, 0)))
    took = seconds(lambda: detector.check(checked), 1)
    return took, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def scaling(_: Path) -> None:
    table = []
    for rows in (100_000, 1_000_000):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            took, peak = fresh.apply(_long_check, [rows])
        table.append({"Rows": f"{rows:,}", "Seconds": took, "Peak GB": f"{peak:.2f}"})
    print_table("Check 20 channels", table)


def many_tasks(folder: Path) -> None:
    checked, times = waves(1000, 1, 1), {}
    for tasks in (1, 1000):
        path = folder / f"{tasks}.db"
        with Detector(path) as detector:
            for number in range(tasks):
                detector.learn(f"metric-{number}", waves(1000, 1, number))

        def check(path: Path = path) -> None:
            with Detector(path) as detector:
                detector.check(checked, "metric-0")

        times[f"a store of {tasks:,}"] = seconds(check, 200)
    _compare("Open a store and check 1,000 rows against one named task", times)


def start_up(folder: Path) -> None:
    frame = pd.DataFrame(waves(1000, 8, 0), pd.date_range("2026-01-01", periods=1000, freq="s"))
    frame.add_prefix("sensor ").to_csv(folder / "rows.csv", index_label="time")
    Detector(folder / "wonted.db").learn("machine", folder / "rows.csv")
    wonted = str(Path(sys.executable).with_name("wonted"))
    commands = {
        'python -c "import pandas"': [sys.executable, "-c", "import pandas"],
        "wonted --help": [wonted, "--help"],
        "wonted check, 1,000 rows of 8 channels": [wonted, "check", "rows.csv"],
    }

    def timed(command: list[str]) -> float:
        return seconds(
            lambda: subprocess.run(command, cwd=folder, capture_output=True, check=True), 7
        )

    _compare("Whole commands", {name: timed(command) for name, command in commands.items()})


def _compare(title: str, times: dict[str, float]) -> None:
    first = next(iter(times.values()))
    rows = [
        {"What": name, "Seconds": f"{took:.3g}", "Times the first": f"{took / first:.2f}"}
        for name, took in times.items()
    ]
    print_table(title, rows)


# A process starts with the peak memory of its parent, so `scaling` runs before the peers load.
TABLES = {"scaling": scaling, "peers": peers, "tasks": many_tasks, "start-up": start_up}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"some of: {', '.join(TABLES)}")
    for table in parser.parse_args().tables or TABLES:
        with tempfile.TemporaryDirectory() as folder:
            TABLES[table](Path(folder))


if __name__ == "__main__":
    main()
