"""How well photos are judged: python -m benchmarks.photos.quality DATA

DATA/images/inspection holds one folder for each category, in the MVTec AD layout.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.photos import edits
from benchmarks.tables import print_table
from wonted import Detector, scan
from wonted.demo import assemblies
from wonted.evaluation.metrics import auroc
from wonted.methods.image_protocol import evenly
from wonted.reading.image_sources import list_images
from wonted.reading.images import Pixels, read_photo

# A folder to scan holds the good test photos, and one defective photo for this many of them.
GOOD_PER_DEFECTIVE = 5
PHOTOS_PER_EDIT = 3
PHOTOS_PER_ERROR = 8
# The word that a reason should begin with.
WORDS = {
    "missing": "Missing",
    "extra": "Extra",
    "moved": "Moved",
    "colour": "Wrong",
    "swapped": "Wrong",
}


def categories(data: Path) -> list[Path]:
    return sorted(folder for folder in (data / "images/inspection").iterdir() if folder.is_dir())


def good_photos(category: Path) -> list[Path]:
    return list_images(category / "train/good")


def taught(category: Path, shots: int, draws: int, method: str) -> Iterator[Detector]:
    """Under the first photos by name, and then under random choices, where there are enough."""
    good, random = good_photos(category), np.random.default_rng(0)
    for draw in range(draws if len(good) > shots else 1):
        chosen = random.permutation(len(good)) if draw else range(len(good))
        detector = Detector()
        detector.learn("part", [good[index] for index in chosen[:shots]], method=method)
        yield detector


def pixels(photos: Sequence[Path], count: int) -> list[Pixels]:
    """That many, from first to last, and twice over where there are too few."""
    return [np.asarray(read_photo(photo).picture) for photo in evenly([*photos, *photos], count)]


def quality(folders: Sequence[Path], shots: int, draws: int, method: str) -> None:
    rows, cameras, errors = [], [], []
    for category in folders:
        photos = list_images(category / "test")
        defective = np.array([photo.parent.name != "good" for photo in photos])
        good = list_images(category / "test/good")
        changes = list(zip(cycle(edits.CAMERA), pixels(good, PHOTOS_PER_EDIT * len(edits.CAMERA))))
        changed = [edits.CAMERA[change](photo) for change, photo in changes]
        for detector in taught(category, shots, draws, method):
            result, passes = detector.check(photos, "part"), ~detector.check(changed, "part").alarms
            chance = np.random.default_rng(len(rows)).random(len(photos))
            rows.append(
                {
                    "category": category.name,
                    "auroc": auroc(defective, result.scores),
                    "good rejected": result.alarms[~defective].mean(),
                    "defects caught": result.alarms[defective].mean(),
                    "pass a camera change": passes.mean(),
                    "random auroc": auroc(defective, chance),
                }
            )
            cameras += [
                {"change": c, "pass": one} for (c, _), one in zip(changes, passes, strict=True)
            ]
            for error in edits.ERRORS if category.name in edits.COMPONENTS else ():
                originals = enumerate(pixels(good, PHOTOS_PER_ERROR))
                wrong = [edits.with_error(category.name, one, error, at) for at, one in originals]
                errors.append(_errors(detector, category.name, error, wrong))

    each = pd.DataFrame(rows)
    means = each.groupby("category").mean()
    means["first draw's auroc"] = each.groupby("category")["auroc"].first()
    means["most rejected"] = each.groupby("category")["good rejected"].max()
    means["fewest caught"] = each.groupby("category")["defects caught"].min()
    means.loc["mean"] = means.mean()
    print_table(f"{shots} shots, means over {draws} draws", means.reset_index().to_dict("records"))
    _print_means("Good photos under a change of camera", cameras, "change")
    if errors:
        _print_means("Errors staged on real photos", errors, "product", "error")


def generated(shots: int, draws: int, method: str) -> None:
    rows = []
    for kind, errors in assemblies.ERRORS.items():
        tests = {e: assemblies.assemblies(kind, PHOTOS_PER_ERROR, 1000, e) for e in (None, *errors)}
        good = [np.asarray(photo) for photo in tests[None]]
        changed = [change(one) for change, one in zip(cycle(edits.CAMERA.values()), good)]
        for draw in range(draws):
            detector = Detector()
            detector.learn("part", assemblies.assemblies(kind, shots, draw * shots), method=method)
            rows += [_errors(detector, kind, e or "none", photos) for e, photos in tests.items()]
            rows.append(_errors(detector, kind, "none, camera changed", changed))
    _print_means("Generated assemblies", rows, "product", "error")


def _errors(
    detector: Detector, product: str, error: str, photos: Sequence[object]
) -> dict[str, object]:
    incidents = detector.check(list(photos), "part").incidents
    named = sum(one.reason.startswith(WORDS.get(error, "?")) for one in incidents)
    shares = {"alarm": len(incidents) / len(photos), "named rightly": named / len(photos)}
    return {"product": product, "error": error, **shares}


def _print_means(title: str, rows: Sequence[dict[str, object]], *keys: str) -> None:
    means = pd.DataFrame(rows).groupby(list(keys), sort=False).mean()
    print_table(title, means.reset_index().to_dict("records"))


def routing(data: Path, method: str) -> None:
    """Teach all in turn. Each is checked before it is taught, as a stranger, and at the end."""
    detector, rows, first_scores = Detector(), {}, {}
    for category in categories(data):
        name = category.name
        rows[name] = {"category": name}
        if detector.tasks():
            result = detector.check(category / "test/good")
            rows[name]["alarms before taught"] = result.alarms.mean()
            rows[name]["called no product"] = result.tasks.isna().mean()
        detector.learn(name, good_photos(category)[:10], method=method)
        first_scores = first_scores or {name: detector.check(category / "test", name).scores}
    for category in categories(data):
        result = detector.check(category / "test")
        rows[category.name]["reach their task"] = (result.tasks == category.name).mean()
        if category.name in first_scores:
            unchanged = np.array_equal(result.scores, first_scores[category.name])
            rows[category.name]["scores unchanged"] = str(unchanged)
    print_table("All taught in turn with 10 shots, checked with no task name", rows.values())


def scanning(data: Path, method: str) -> None:
    rows = []
    for category in categories(data):
        good = list_images(category / "test/good")
        others = [photo for photo in list_images(category / "test") if photo not in good]
        places = np.linspace(0, len(others) - 1, len(good) // GOOD_PER_DEFECTIVE).astype(int)
        result = scan(good + [others[place] for place in places], method=method)
        defective = np.arange(len(result.scores)) >= len(good)
        rows.append(
            {
                "category": category.name,
                "auroc": auroc(defective, result.scores),
                "healthy_flagged": result.alarms[~defective].mean(),
                "defects_caught": result.alarms[defective].mean(),
            }
        )
    mean = {key: np.mean([row[key] for row in rows]) for key in list(rows[0])[1:]}
    print_table("Scan, with nothing taught", [*rows, {"category": "mean", **mean}])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--shots", type=int, default=10)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--categories", nargs="+", default=[])
    parser.add_argument("--method", default="nearest")
    parser.add_argument("--only", choices=["real", "generated", "routing", "scan"])
    given = parser.parse_args()
    if given.only in (None, "real"):
        chosen = [one for one in categories(given.data) if one.name in given.categories]
        quality(chosen or categories(given.data), given.shots, given.draws, given.method)
    if given.only in (None, "generated"):
        generated(given.shots, given.draws, given.method)
    if given.only in (None, "routing"):
        routing(given.data, given.method)
    if given.only in (None, "scan"):
        scanning(given.data, given.method)


if __name__ == "__main__":
    main()
