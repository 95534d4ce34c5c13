"""Generated machines, and a server to send them to."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

NOISE = 0.1
TAUGHT_ROWS = 2000


def machine(rows: int, channels: int, seed: int, first: int = 0) -> pd.DataFrame:
    """Noisy cycles, a period to each channel, from row `first` on."""
    steps = first + np.arange(rows)[:, None]
    cycles = np.sin(steps / (8 + 1.7 * np.arange(channels)))
    noise = np.random.default_rng([seed, first]).normal(0, NOISE, (rows, channels))
    return pd.DataFrame(cycles + noise).round(4).add_prefix("sensor ")


def best_seconds(action: Callable[[], object], repeats: int = 3) -> float:
    taken = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        taken.append(time.perf_counter() - start)
    return min(taken)


@contextmanager
def served(store: Path, *options: str) -> Iterator[tuple[httpx.Client, subprocess.Popen[str]]]:
    """`wonted serve` on a free port of 127.0.0.1. It is killed at the end, without warning."""
    command = [sys.executable, "-m", "wonted", "serve", "--store", store, "--port", "0", *options]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as server:
        try:
            address, _, token = server.stderr.readline().split()[-1].partition("#token=")
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            settings = {"headers": headers, "timeout": 120, "trust_env": False}
            with httpx.Client(base_url=address, **settings) as client:
                yield client, server
        finally:
            server.kill()
