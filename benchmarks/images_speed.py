"""Time per photo, from file to score: python -m benchmarks.images_speed DATA --peer PYTHON

PYTHON is the interpreter of an environment that has anomalib. The store of 100 tasks takes some
minutes to teach, and is kept for the next run.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

from benchmarks.images import categories, good_photos
from benchmarks.tables import print_table
from wonted import Detector
from wonted.methods.image_protocol import evenly
from wonted.reading.image_sources import list_images

CATEGORY = "mvtec_bottle"
SHOTS = 10
TASKS = 100
CHECKED = 48
PEER_CHECKED = 16


def teach_many(data: Path, store: Path) -> None:
    """Each category many times over, from other photos: the look-alikes that cost the most."""
    folders, detector = categories(data), Detector(store)
    for number in range(len(detector.tasks()), TASKS):
        first, index = divmod(number, len(folders))
        detector.learn(f"task {number}", good_photos(folders[index])[first : first + SHOTS])


def seconds_per_photo(detector: Detector, photos: list[Path]) -> float:
    began = time.perf_counter()
    detector.check(photos)
    return (time.perf_counter() - began) / len(photos)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--store", type=Path, default=Path("runs/image-tasks.db"))
    given = parser.parse_args()
    given.store.parent.mkdir(parents=True, exist_ok=True)
    teach_many(given.data, given.store)

    category = given.data / "images/inspection" / CATEGORY
    taught, checked = good_photos(category)[:SHOTS], evenly(list_images(category / "test"), CHECKED)
    one, many = Detector(), Detector(given.store)
    one.learn(CATEGORY, taught)
    times = {"wonted, one task": min(seconds_per_photo(one, checked) for _ in range(2))}
    times[f"wonted, {TASKS} tasks, store just opened"] = seconds_per_photo(many, checked)
    times[f"wonted, {TASKS} tasks, again"] = seconds_per_photo(many, checked)
    if given.peer:
        photos = json.dumps({"taught": taught, "checked": checked[:PEER_CHECKED]}, default=str)
        command = [given.peer, Path(__file__).with_name("images_peer.py")]
        printed = subprocess.check_output(command, input=photos, text=True).splitlines()[-1]
        times |= {f"AnomalyDINO at {side} px": took for side, took in json.loads(printed).items()}

    ours = times["wonted, one task"]
    rows = [
        {"what": what, "ms per photo": round(1000 * took), "against one task": f"{took / ours:.2f}"}
        for what, took in times.items()
    ]
    print_table(f"{CATEGORY}, {SHOTS} shots, no task name", rows)


if __name__ == "__main__":
    main()
