import numpy as np
import pandas as pd
import pytest

from wonted.reading.options import Reading, Selection
from wonted.reading.read import load_tables, to_series


@pytest.fixture(scope="session")
def read():
    """Read a source as a first lesson or, given the series of one, as later input."""

    def read(source, taught=None, **options):
        chosen = {k: options.pop(k) for k in ("rows", "start", "end", "exclude") if k in options}
        reading = Reading(**options) if taught is None else taught.reading
        return to_series(load_tables(source), reading, Selection(**chosen))[0]

    return read


@pytest.fixture
def plant():
    """Two days of hourly readings, on dates that tell the day from the month."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-03-12", periods=48, freq="h", unit="ns"),
            "Température °C": random.normal(0, 9, 48).round(2),
            "Flow rate": random.normal(12_000, 900, 48).round(1),
            "Current": random.normal(5, 0.3, 48).round(4),
        }
    )


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="plant.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved
