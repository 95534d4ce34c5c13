"""Time each feature through each interface, at one size and at ten times that.

python -m benchmarks.features [FEATURE]... [--through INTERFACE]...
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir

from benchmarks.features.cases import FEATURES, RUNS
from benchmarks.features.interfaces import INTERFACES, opened
from benchmarks.tables import print_table
from wonted.progress import track

GROWTH = 10


def measure(name: str, interface: str, size: int) -> tuple[float, float]:
    """The quickest run's seconds, and the peak megabytes of any one process."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder), opened(interface) as through:
        work = FEATURES[name].set_up(through, size)
        for run in range(RUNS):
            began = time.perf_counter()
            work(run)
            seconds.append(time.perf_counter() - began)
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return min(seconds[1:]), max(resource.getrusage(who).ru_maxrss for who in whose) / 1e3


def row(name: str, interfaces: Sequence[str]) -> dict[str, object]:
    """Each measurement has a process of its own."""
    feature, cells, memory = FEATURES[name], {}, []
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for interface in (each for each in feature.interfaces if each in interfaces):
            (small, least), (large, peak) = (
                fresh.submit(measure, name, interface, size).result()
                for size in (feature.size, GROWTH * feature.size)
            )
            cells[interface] = f"{large:.2f} ({large / small:.1f})"
            memory.append((peak, peak / least))
    peak, growth = (max(each) for each in zip(*memory, strict=True))
    size = f"{GROWTH * feature.size:,}"
    return {
        "Feature": feature.what,
        "Size": size,
        **cells,
        "Peak MB": f"{peak:,.0f} ({growth:.1f})",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", help=f"some of: {', '.join(FEATURES)}")
    parser.add_argument("--through", action="append", choices=INTERFACES)
    given = parser.parse_args()
    interfaces = given.through or INTERFACES
    names = [n for n in given.features or FEATURES if {*FEATURES[n].interfaces} & {*interfaces}]
    rows = [row(name, interfaces) for name in track(names, "Timing")]
    print_table("Seconds and memory, with how many times a tenth of the size's in brackets", rows)


if __name__ == "__main__":
    main()
