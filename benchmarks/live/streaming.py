"""How fast a stream is, and how soon it speaks."""

from collections import Counter, defaultdict
from functools import partial
from itertools import product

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


def alarms(trials: int = 20) -> None:
    """Rows from a fault's start to `opened`, and from its end to `recovered`."""
    detector, table = Detector(), []
    detector.learn("pump", machine(TAUGHT_ROWS, CHANNELS, 0))
    for length, size in (*product((1, STEP_ROWS), (10, 30)), (0, 0)):
        told = [_told(detector, length, size, seed) for seed in range(1, trials + 1)]
        opened = [each["opened"][0] + length for each in told if each["opened"]]
        ends = [each["recovered"] for each in told if each["recovered"]]
        recovered = [rows[-1] for rows in ends if rows[-1] > 0]
        table.append(
            {
                "rows": length,
                "times the noise": size,
                "opened": len(opened),
                "after rows": _median_and_most(opened),
                "recovered": len(recovered),
                "rows after its end": _median_and_most(recovered),
                "before its end": sum(rows[0] <= 0 for rows in ends),
            }
        )
    print_table(f"A fault in one of {CHANNELS} channels, {trials} times each", table)

    events: Counter[str] = Counter()
    for each in (each for seed in range(3) for each in machines(seed)):
        detector.learn(each.name, each.healthy, replace=True)
        stream = detector.stream(each.name)
        updates = [*map(stream.push, each.later.to_dict("records")), stream.close()]
        events.update(event.kind for update in updates for event in update.events)
        events["incidents in check"] += len(detector.check(each.later, each.name).incidents)
    print_table("The demo's machines with three seeds, a row at a time", [events])


def _told(detector: Detector, length: int, size: float, seed: int) -> dict[str, list[int]]:
    """For each kind of event, the rows from the fault's end to each such one."""
    at = QUIET_ROWS + 7 * seed
    frame, stream = machine(at + WATCHED_ROWS, CHANNELS, seed), detector.stream("pump")
    frame.iloc[at : at + length, seed % CHANNELS] += size * NOISE * (-1) ** (seed // CHANNELS)
    stream.push(frame[: at - 10])
    told = defaultdict(list)
    for row in frame[at - 10 :].to_dict("records"):
        events = stream.push(row).events
        if stream.rows % LOOK_SECONDS == 0:  # as the clock has it, at a row a second
            events += stream.look().events
        for event in events:
            told[event.kind].append(stream.rows - at - length)
    return told


def _median_and_most(rows: list[int]) -> str:
    return f"{np.median(rows):g}, at most {max(rows)}" if rows else ""
