"""How well photos are judged: python -m benchmarks.images DATA

DATA/images/inspection holds one folder for each category, in the MVTec AD layout.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from wonted import Detector, scan
from wonted.evaluation import evaluate
from wonted.evaluation.metrics import auroc
from wonted.reading.image_sources import list_images

# A folder to scan holds the good test photos, and one defective photo for this many of them.
GOOD_PER_DEFECTIVE = 5


def categories(data: Path) -> list[Path]:
    return sorted(folder for folder in (data / "images/inspection").iterdir() if folder.is_dir())


def good_photos(category: Path) -> list[Path]:
    return list_images(category / "train/good")


def quality(data: Path, shots: list[int], method: str) -> None:
    means = []
    for count in shots:
        files = evaluate(categories(data), method, shots=count).files
        files["defects_caught"] = (files["faults_found"] / files["faults"]).astype(float)
        files["category"] = [Path(file).name for file in files["file"]]
        figures = ["auroc", "pixel_auroc", "healthy_flagged", "defects_caught"]
        own = files.loc[files["method"] == method, ["category", *figures]]
        print_table(f"{count} shots", own.to_dict("records"))
        by_method = files.groupby("method", sort=False)[figures].mean().reset_index()
        means += [{"shots": count, **row} for row in by_method.to_dict("records")]
    print_table("Means over categories", means)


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
    parser.add_argument("--shots", type=int, nargs="+", default=[1, 4, 10, 32])
    parser.add_argument("--method", default="nearest")
    parser.add_argument("--only", choices=["quality", "routing", "scan"])
    given = parser.parse_args()
    if given.only in (None, "quality"):
        quality(given.data, given.shots, given.method)
    if given.only in (None, "routing"):
        routing(given.data, given.method)
    if given.only in (None, "scan"):
        scanning(given.data, given.method)


if __name__ == "__main__":
    main()
