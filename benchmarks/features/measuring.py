"""One feature's row of the table, with each size measured in a process of its own."""

import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, contextmanager

from benchmarks.features.cases import FEATURES
from benchmarks.speed import seconds

GROWTH = 10


def measure(name: str, size: int) -> tuple[float, float | None, float]:
    """Seconds, the floor's seconds, and the peak megabytes of any one process."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with contextmanager(FEATURES[name].set_up)(size) as (work, floor):
            took = seconds(work, 3)
        whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
        peak = max(resource.getrusage(who).ru_maxrss for who in whose) / 1e3
        return took, floor and floor(), peak


def row(name: str) -> dict[str, object]:
    feature = FEATURES[name]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        small, _, small_peak = fresh.submit(measure, name, feature.size).result()
        large, floor, peak = fresh.submit(measure, name, GROWTH * feature.size).result()
    return {
        "Feature": feature.what,
        "Size": GROWTH * feature.size,
        "Seconds": f"{large:.3g}",
        "Floor": floor and f"{floor:.2g}, {feature.floor}",
        "Times a tenth": f"{large / small:.1f}",
        "Peak MB": round(peak),
        "Times a tenth's": f"{peak / small_peak:.1f}",
    }
