"""A feature's time and memory, at its size and at ten times that."""

import resource
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir

from benchmarks.features.cases import FEATURES, RUNS
from benchmarks.features.interfaces import opened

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
