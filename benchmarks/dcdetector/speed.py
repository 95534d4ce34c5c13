"""DCdetector's speed and memory: `python -m benchmarks.dcdetector.speed`."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import geometric_mean

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.dcdetector import plain
from benchmarks.tables import print_table
from wonted import Detector
from wonted.methods.dcdetector import DCdetector
from wonted.methods.device import choose_device

# Window, patch sizes, and the one-channel windows in a batch.
SHAPES = {
    "SMD, 16 × 38 channels": (105, (5, 7), 16 * 38),
    "MSL, 16 × 55 channels": (90, (3, 5), 16 * 55),
    "256 × 1 channel": (105, (3, 5, 7), 256),
}
# Large W×W maps fall out of a CPU's cache, so each form may work through a batch in pieces.
# The fastest piece size counts.
PLAIN_PIECES, TUNED_PIECES = (16, 64), (1024,)


def fastest(job, repeats: int) -> float:
    """The best time of a job that returns a tensor. Reading from that waits for a GPU."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        job().flatten()[-1].item()
        times.append(time.perf_counter() - began)
    return min(times)


def time_form(model, windows, score, loss, pieces, repeats) -> tuple[float, float]:
    """Seconds to score the windows, and to take one step of Adam on them."""
    optimiser = torch.optim.Adam(model.parameters(), 1e-4, fused=True)

    @torch.inference_mode()
    def scoring(piece):
        return [score(part) for part in windows.split(piece)][-1]

    def step(piece):
        optimiser.zero_grad()
        for part in windows.split(piece):
            (loss(part) * len(part) / len(windows)).backward()
        optimiser.step()
        return model.query.bias

    sizes = pieces if windows.is_cpu else [len(windows)]
    return tuple(
        min(fastest(partial(job, size), repeats) for size in sizes) for job in (scoring, step)
    )


def against_plain(device: str) -> None:
    rows, speedups = [], []
    for name, (window, patch_sizes, batch) in SHAPES.items():
        torch.manual_seed(0)
        model = DCdetector(window, patch_sizes, instance_norm=True).to(choose_device(device))
        windows = torch.randn(batch, window).to(choose_device(device))
        slow, fast = time_both(model, windows)
        speedups.append(np.divide(slow, fast))
        row = {"Batch": name}
        for job, before, after in zip(("Scoring", "Step"), slow, fast, strict=True):
            row |= {
                f"{job}, plain": f"{before * 1e3:.0f} ms",
                f"{job}, tuned": f"{after * 1e3:.1f} ms",
            }
            row[f"{job} ratio"] = f"{before / after:.0f}×"
        rows.append(row)
    scoring, step = (f"{geometric_mean(ratios):.0f}×" for ratios in zip(*speedups, strict=True))
    rows.append({"Batch": "Geometric mean", "Scoring ratio": scoring, "Step ratio": step})
    print_table(f"The tuned path against the plain form, on {choose_device(device)}", rows)


def time_both(model, windows):
    with torch.no_grad():
        folded = model.fold()
    slow = time_form(
        model,
        windows,
        lambda part: plain.score(plain.maps(model, part)),
        lambda part: plain.loss(plain.maps(model, part)),
        PLAIN_PIECES,
        repeats=3,
    )
    fast = time_form(
        model,
        windows,
        partial(model.score, folded=folded),
        model.loss,
        TUNED_PIECES,
        repeats=30,
    )
    return slow, fast


def signal(rows: int, channels: int, seed: int):
    """Noisy waves, with another period in each channel."""
    waves = np.sin(np.arange(rows)[:, None] / np.linspace(8, 30, channels))
    return waves + np.random.default_rng(seed).normal(0, 0.1, (rows, channels))


def learn_and_check(taught, checked, device: str) -> float:
    began = time.perf_counter()
    detector = Detector()
    detector.learn("task", taught, method="dcdetector", device=device)
    detector.check(checked)
    return time.perf_counter() - began


def against_forest(device: str) -> None:
    from pyod.models.iforest import IForest

    taught, checked = signal(10_000, 1, seed=0), signal(100_000, 1, seed=1)

    def forest() -> float:
        began = time.perf_counter()
        model = IForest(random_state=0).fit(sliding_window_view(taught[:, 0], 100))
        model.decision_function(sliding_window_view(checked[:, 0], 100))
        return time.perf_counter() - began

    ours = min(learn_and_check(taught, checked, device) for _ in range(3))
    theirs = min(forest() for _ in range(3))
    row = {
        "dcdetector": f"{ours:.2f} s",
        "IForest": f"{theirs:.2f} s",
        "Ratio": f"{ours / theirs:.1f}",
    }
    print_table("Learn 10,000 rows of one channel and check 100,000", [row])


def large_check(device: str) -> dict[str, str]:
    seconds = learn_and_check(signal(10_000, 20, seed=0), signal(1_000_000, 20, seed=1), device)
    kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"Time": f"{seconds:.0f} s", "Peak memory": f"{kibibytes * 1024 / 1e9:.2f} GB"}


def memory(device: str) -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        row = fresh.submit(large_check, device).result()
    print_table("Learn 10,000 rows of 20 channels and check 1,000,000", [row])


PARTS = {"memory": memory, "plain": against_plain, "forest": against_forest}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    for part in [arguments.only] if arguments.only else PARTS:
        PARTS[part](arguments.device)
