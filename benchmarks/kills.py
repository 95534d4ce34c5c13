"""Kill `learn` at random moments, and count how often the store opens with whole lessons.

python -m benchmarks.kills [KILLS]
"""

import multiprocessing
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from wonted import Detector, WontedError

# Constant channels cost next to nothing to learn, so much of a lesson's time goes on writing it.
ROWS, CONSTANTS = 5000, 30


def lesson(seed: int) -> np.ndarray:
    noise = np.random.default_rng(seed).normal(size=ROWS)
    return np.column_stack([noise, np.ones((ROWS, CONSTANTS))])


def teach(path: Path, seed: int) -> None:
    Detector(path).learn("machine", lesson(seed))


def scores(path: Path) -> np.ndarray:
    with Detector(path) as detector:
        return detector.check(lesson(1)[:600], "machine").scores


def outcome(path: Path, absent: np.ndarray, whole: np.ndarray) -> str:
    try:
        found = scores(path)
        with closing(sqlite3.connect(path)) as connection:
            sound = connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        with Detector(path) as detector:
            if sound and np.array_equal(found, whole):
                detector.undo("machine")
                return "the lesson is whole"
            if sound and np.array_equal(found, absent) and len(detector.lessons("machine")) == 1:
                return "the lesson is absent"
    except WontedError:
        return "the store does not open"
    return "the store is wrong"


def main(kills: int = 200) -> None:
    fork, outcomes = multiprocessing.get_context("fork"), Counter()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plant.db")
        teach(path, 0)
        absent, began = scores(path), time.perf_counter()
        unharmed = fork.Process(target=teach, args=(path, 1))
        unharmed.start()
        unharmed.join()
        duration, whole = time.perf_counter() - began, scores(path)
        outcome(path, absent, whole)
        random = np.random.default_rng(0)
        while outcomes.total() < kills:
            process = fork.Process(target=teach, args=(path, 1))
            process.start()
            time.sleep(random.uniform(0, duration))
            process.kill()
            process.join()
            result = outcome(path, absent, whole)
            outcomes[result] += process.exitcode != 0  # one that had finished was not killed
    rows = [{"Afterwards": name, "Kills": count} for name, count in outcomes.items()]
    print_table(f"{kills} kills at random moments of learn", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
