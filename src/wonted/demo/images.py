"""A tour: learn generated products from a few photos each, and check a mixed folder."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from wonted.demo.assemblies import ERRORS, assembly
from wonted.demo.parts import DEFECTS, photograph
from wonted.detector import Detector
from wonted.images.result import ImageResult

TAUGHT = 10
# Each product, with what can go wrong with it.
PRODUCTS = {"washer": DEFECTS, "fabric": DEFECTS} | {
    kind: ERRORS[kind][:4] for kind in ("controller", "bracket")
}


def run_demo(folder: Path) -> Iterator[str]:
    """Write photos, a store, heat maps and a report in `folder`, and tell what happens."""
    store, line, report = folder / "demo.db", folder / "line", folder / "report.html"
    yield f"Generating photos of {len(PRODUCTS)} products in {folder}."
    with Detector(store) as detector:
        for product, defects in PRODUCTS.items():
            for seed in range(TAUGHT):
                _save(folder / "good" / product / f"{seed}.jpg", product, seed, None)
            for seed, defect in enumerate((None, None, *defects), TAUGHT):
                _save(line / f"{product}-{seed}-{defect or 'good'}.jpg", product, seed, defect)
            detector.learn(product, folder / "good" / product)
            yield f"Learned the {product} from {TAUGHT} good photos."
        result = cast(ImageResult, detector.check(line))

    yield ""
    yield f"Checked {len(result.scores)} new photos, mixed, with no task name:"
    for name, verdict in zip(result.names, result.verdicts, strict=True):
        outcome = f"ALARM  {verdict.incident.reason}" if verdict.incident else "passed"
        yield f"  {name:<28}{verdict.task or '-':<11}{verdict.score:5.2f}  {outcome}"
    result.save_heat_maps(folder / "heat-maps")
    result.report(report)
    yield ""
    yield f"Open the report: {report}"
    yield "Then try: " + shlex.join(["wonted", "check", str(line), "--store", str(store)])


def _save(file: Path, product: str, seed: int, defect: str | None) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    camera = assembly if product in ERRORS else photograph
    camera(product, seed, defect).save(file, quality=92)
