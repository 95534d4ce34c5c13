"""Time each feature at two sizes: python -m benchmarks.features [FEATURE]..."""

import argparse
import multiprocessing
import resource
import tempfile
from contextlib import chdir, contextmanager

from benchmarks.features.cases import FEATURES
from benchmarks.speed import seconds
from benchmarks.tables import print_table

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
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        small, _, small_peak = fresh.apply(measure, [name, feature.size])
        large, floor, peak = fresh.apply(measure, [name, GROWTH * feature.size])
    return {
        "Feature": feature.what,
        "Size": GROWTH * feature.size,
        "Seconds": f"{large:.3g}",
        "Floor": floor and f"{floor:.2g}, {feature.floor}",
        "Times a tenth": f"{large / small:.1f}",
        "Peak MB": round(peak),
        "Times a tenth's": f"{peak / small_peak:.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help=f"some of: {', '.join(FEATURES)}")
    print_table("Features", map(row, parser.parse_args().features or FEATURES))


if __name__ == "__main__":
    main()
