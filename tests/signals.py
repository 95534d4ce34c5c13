"""Generated series that several test modules share."""

import numpy as np
import pandas as pd

TAUGHT = 1200
FAULT = slice(600, 720)


def machine(rows=TAUGHT, seed=0):
    """A healthy machine: a noisy cycle, a noisy level and a slower cycle, a row a second."""
    random, row = np.random.default_rng(seed), np.arange(rows)
    channels = {
        "Current": 12 + np.sin(2 * np.pi * row / 24) + random.normal(0, 0.1, rows),
        "Pressure": 0.4 + random.normal(0, 0.1, rows),
        "Flow": 30 + 2 * np.sin(2 * np.pi * row / 55) + random.normal(0, 0.4, rows),
    }
    return pd.DataFrame(channels, pd.date_range("2026-03-02", periods=rows, freq="s", name="time"))


def faulty(rows=1500, seed=1):
    """The same machine, with its pressure far too high in the rows FAULT."""
    frame = machine(rows, seed)
    frame.iloc[FAULT, 1] += 2
    return frame


def overlapping(incidents, rows):
    return [i for i in incidents if i.start_row < rows.stop and rows.start < i.stop_row]
