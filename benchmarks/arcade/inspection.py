"""The shipped prior on photos of products: python -m benchmarks.arcade.inspection DATA"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.photos.quality import categories, good_photos
from benchmarks.tables import print_table
from wonted import Detector
from wonted.evaluation.metrics import auroc
from wonted.reading.image_sources import list_images

SHOTS = 10
# Settings are chosen on these, as they are for `nearest`.
TUNING = {"kolektor_sdd", "magnetic_tile", "mvtec_bottle", "mvtec_screw", "screw_block"}


def figures(group: list[Path]) -> dict[str, list[float]]:
    """Each category's figures, once all those of the group are taught to one network."""
    detector, rows = Detector(), {}
    for category in group:
        detector.learn(category.name, good_photos(category)[:SHOTS], method="arcade")
    for category in group:
        photos = list_images(category / "test")
        faulty = np.array([photo.parent.name != "good" for photo in photos])
        result = detector.check(photos, category.name)
        flagged, caught = result.alarms[~faulty].mean(), result.alarms[faulty].mean()
        rows[category.name] = [auroc(faulty, result.scores), flagged, caught]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    every = categories(parser.parse_args().data)
    apart, shared = {one.name: figures([one])[one.name] for one in every}, figures(every)
    parts = {
        "one for each category": list(apart.values()),
        "one for all": list(shared.values()),
        "one for all: tuning": [row for name, row in shared.items() if name in TUNING],
        "one for all: the others": [row for name, row in shared.items() if name not in TUNING],
    }
    columns = "AUROC", "good flagged", "defects caught"
    print_table(
        f"Inspection, {SHOTS} shots",
        [
            {"network": name} | dict(zip(columns, np.mean(rows, axis=0), strict=True))
            for name, rows in parts.items()
        ],
    )


if __name__ == "__main__":
    main()
