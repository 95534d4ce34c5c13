"""`wonted fleet` on two workers, against a plain loop on one core."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.live.plant import TAUGHT_ROWS, machine
from benchmarks.tables import print_table
from wonted import Detector

ONE_BY_ONE = """
import json, pathlib, sys, wonted
verb, folder, store = sys.argv[1:]
detector, files = wonted.Detector(store), sorted(pathlib.Path(folder).iterdir())
if verb == "learn":
    for file in files:
        detector.learn(file.stem, file)
else:
    print(json.dumps({file.stem: detector.check(file, file.stem).to_dict() for file in files}))
"""


def fleet(files: int = 1000, channels: int = 4) -> None:
    """Whole commands are timed, with their start-up."""
    with tempfile.TemporaryDirectory() as scratch:
        root, table = Path(scratch), []
        for verb, first in (("learn", 0), ("check", TAUGHT_ROWS)):
            (folder := root / verb).mkdir()
            for seed in range(files):
                frame = machine(TAUGHT_ROWS, channels, seed, first)
                frame.iloc[500:520, 0] += verb == "check" and seed % 10 == 0
                frame.to_csv(folder / f"machine-{seed}.csv", index=False)
            one, looped = _timed(1, "-c", ONE_BY_ONE, verb, folder, root / "loop.db")
            options = "--workers", "2", "--json", "--store", root / "fleet.db"
            two, spread = _timed(2, "-m", "wonted", "fleet", verb, folder, *options)
            table.append({"verb": verb, "1 core, s": one, "2 workers, s": two, "gain": one / two})

        stores = [Detector(root / name).store for name in ("loop.db", "fleet.db")]
        expected, same = json.loads(looped), 0
        for found in json.loads(spread)["machines"]:
            # The checksums of what was learned follow that of the task's record in each revision.
            learned = {tuple(part[64:] for part in s.revision(found["task"])) for s in stores}
            same += len(learned) == 1 and expected[found["task"]].items() <= found.items()
    print_table(f"{files:,} files of {channels} channels; {same:,} with the same results", table)


def _timed(cores: int, *arguments: object) -> tuple[float, str]:
    def confine() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])

    start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    output = subprocess.check_output(command, preexec_fn=confine, text=True)
    return time.perf_counter() - start, output
