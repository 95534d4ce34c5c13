"""A generated mill, unlike the signals that the method was tuned on, and photos of washers."""

from pathlib import Path

import numpy as np
import pandas as pd

from wonted.demo.parts import photograph

CHANNELS = 8
FAULT_EVERY, FAULT_ROWS = 10_000, 80


def mill(rows: int, seed: int, faults: bool = False, channels: int = CHANNELS) -> pd.DataFrame:
    """Sawteeth under a shared load, a row a second, with a `label` column."""
    random, row = np.random.default_rng(seed), np.arange(rows)[:, None]
    teeth = row / (37 + 11 * (np.arange(channels) % 16)) % 1
    values = 50 + 4 * teeth + np.sin(row / 23) + random.normal(0, 0.2, (rows, channels))
    label = faults & ((row[:, 0] + FAULT_EVERY // 2) % FAULT_EVERY < FAULT_ROWS)
    values[label, 2] += 9
    times = pd.date_range("2026-05-04", periods=rows, freq="s", name="time")
    return pd.DataFrame(values.round(3), times).add_prefix("sensor ").assign(label=label * 1)


def saved(table: pd.DataFrame) -> Path:
    table.to_csv(path := Path("rows.csv"))
    return path


def washers(folder: Path, count: int, seed: int) -> Path:
    folder.mkdir()
    for number in range(seed, seed + count):
        photograph("washer", number).save(folder / f"{number}.jpg")
    return folder
