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


def figures(groups: list[list[Path]]) -> dict[str, float]:
    """Means over categories, where the categories of each group are taught to one network."""
    rows = []
    for group in groups:
        detector = Detector()
        for category in group:
            photos = good_photos(category)[:SHOTS]
            detector.learn(category.name, photos, method="arcade")
        for category in group:
            photos = list_images(category / "test")
            faulty = np.array([photo.parent.name != "good" for photo in photos])
            result = detector.check(photos, category.name)
            alarms = result.alarms
            rows.append(
                [auroc(faulty, result.scores), alarms[~faulty].mean(), alarms[faulty].mean()]
            )
    return dict(zip(["AUROC", "good flagged", "defects caught"], np.mean(rows, 0), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    together = categories(parser.parse_args().data)
    apart, shared = figures([[category] for category in together]), figures([together])
    print_table(
        f"Inspection, {SHOTS} shots",
        [
            {"network": "one for each category", **apart},
            {"network": "one for all", **shared},
        ],
    )


if __name__ == "__main__":
    main()
