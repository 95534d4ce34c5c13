"""How fast a stream is, and how soon it speaks."""

from collections import Counter
from functools import partial

import numpy as np

from benchmarks.live.plant import NOISE, TAUGHT_ROWS, best_seconds, machine
from benchmarks.tables import print_table
from wonted import Detector
from wonted.demo.machines import machines
from wonted.series.stream import LOOK_SECONDS

CHANNELS, SINGLE_ROWS, BLOCK_ROWS, BLOCKS = 8, 10_000, 1000, 50
QUIET_ROWS, WATCHED_ROWS, STEP_ROWS = 600, 200, 100


def pushes() -> None:
    """Single rows against river's HalfSpaceTrees, and blocks against one check."""
    from river.anomaly import HalfSpaceTrees

    detector, later = Detector(), machine(BLOCK_ROWS * BLOCKS, CHANNELS, 1)
    detector.learn("pump", machine(TAUGHT_ROWS, CHANNELS, 0))
    rows = later[:SINGLE_ROWS].to_dict("records")
    blocks = [later[first : first + BLOCK_ROWS] for first in range(0, len(later), BLOCK_ROWS)]

    def stream(pieces: list[object]) -> None:
        stream = detector.stream("pump")
        for piece in pieces:
            stream.push(piece)
        stream.close()

    def river() -> None:
        trees = HalfSpaceTrees(limits=dict.fromkeys(later, (-1.5, 1.5)), seed=0)
        for row in rows:
            trees.score_one(row)
            trees.learn_one(row)

    ways = {
        "push, a row at a time": (len(rows), partial(stream, rows)),
        "HalfSpaceTrees, a row at a time": (len(rows), river),
        "push, 1,000 rows at a time": (len(later), partial(stream, blocks)),
        "check, 1,000 rows at a time": (len(later), lambda: list(map(detector.check, blocks))),
        "check, all rows at once": (len(later), partial(detector.check, later)),
    }
    rates = {way: round(count / best_seconds(run)) for way, (count, run) in ways.items()}
    table = [{"way": way, "rows a second": rate} for way, rate in rates.items()]
    print_table(f"Rows of {CHANNELS} channels", table)


def alarms(trials: int = 40) -> None:
    """Rows from a fault of 10 times the noise to `opened`, and from its end to `recovered`."""
    detector, table = Detector(), []
    detector.learn("pump", machine(TAUGHT_ROWS, CHANNELS, 0))
    for fault, length in (("spike", 1), ("step", STEP_ROWS), ("none", 0)):
        delays = [_delays(detector, length, seed) for seed in range(1, trials + 1)]
        for kind in ("opened", "recovered"):
            rows = [each[kind] for each in delays if kind in each]
            typical, worst = np.quantile(rows or [np.nan], [0.5, 1]).tolist()
            counts = {"trials": trials, "told": len(rows), "median rows": typical, "most": worst}
            table.append({"fault": fault, "event": kind, **counts})
    print_table("Until an event", table)

    events: Counter[str] = Counter()
    for each in (each for seed in range(3) for each in machines(seed)):
        detector.learn(each.name, each.healthy, replace=True)
        stream = detector.stream(each.name)
        updates = [*map(stream.push, each.later.to_dict("records")), stream.close()]
        events.update(event.kind for update in updates for event in update.events)
        events["incidents in check"] += len(detector.check(each.later, each.name).incidents)
    print_table("The demo's machines with three seeds, a row at a time", [events])


def _delays(detector: Detector, length: int, seed: int) -> dict[str, int]:
    at = QUIET_ROWS + 7 * seed
    frame, stream = machine(at + WATCHED_ROWS, CHANNELS, seed), detector.stream("pump")
    frame.iloc[at : at + length, seed % CHANNELS] += 10 * NOISE * (-1) ** (seed // CHANNELS)
    stream.push(frame[: at - 10])
    delays: dict[str, int] = {}
    for row in frame[at - 10 :].to_dict("records"):
        # As at a row a second, where the clock brings a look every 15 rows.
        updates = stream.push(row), *([stream.look()] if stream.rows % LOOK_SECONDS == 0 else [])
        for event in (event for update in updates for event in update.events):
            if event.kind == "recovered":
                delays["recovered"] = stream.rows - at - length
            elif event.kind == "opened":
                delays.setdefault("opened", stream.rows - at)
    return delays
