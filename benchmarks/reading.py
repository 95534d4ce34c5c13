"""How long a CSV takes to become a series: python -m benchmarks.reading [MEGABYTES].

First one large table in many forms, beside pandas. Then how the cost grows with each dimension.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.tables import print_table
from wonted.reading.options import Reading
from wonted.reading.read import load_tables, split_by, to_series

CHANNELS, BYTES_PER_ROW, REPEATS = 20, 197, 3


def csv(times: pa.Array, channels: list[pa.Array]) -> bytes:
    names = ["time", *(f"sensor {number}" for number in range(CHANNELS))]
    buffer = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table([times, *channels], names), buffer)
    return buffer.getvalue().to_pybytes().replace(b'"', b"")


def with_unit(cells: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(cells, "kW", " ")


def forms(rows: int) -> Iterator[tuple[str, bytes]]:
    """One table, first clean and then as people save it."""
    random = np.random.default_rng(0)
    times = pa.array(np.datetime64("2024-03-13", "s") + np.arange(rows))
    cells = [pa.array(random.normal(500, 50, rows).round(4)).cast("str") for _ in range(CHANNELS)]
    clean = csv(times, cells)
    yield "clean", clean
    holed = [pc.if_else(random.random(rows) < 0.01, "Bad", column) for column in cells]
    yield "Bad in 1% of cells", csv(times, holed)
    european = csv(pc.strftime(times, "%d/%m/%Y %H:%M:%S"), cells)
    european = european.translate(bytes.maketrans(b",.", b";,"))
    yield "title, decimal commas, day first", b"Cooling\n\n" + european
    yield "Windows-1252", b"K\xfchlung\n" + clean
    yield "last line cut short", clean[:-50]
    yield "UTF-16", clean.decode().encode("utf-16")
    header, _, body = clean.partition(b"\n")
    middle, settings = body.index(b"\n", len(body) // 2) + 1, b"Rate,1\n" + header + b"\n"
    yield "settings and header repeated", settings + body[:middle] + settings + body[middle:]
    yield "a unit in one column", csv(times, [with_unit(cells[0]), *cells[1:]])
    yield "a unit in every column", csv(times, list(map(with_unit, cells)))


def wide(rows: int, columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(500, 50, (rows, columns)).round(2)
    times = pd.date_range("2024-03-13", periods=rows, freq="s", name="time")
    return pd.DataFrame(values, times).add_prefix("sensor ")


def long(rows: int, names: int) -> pd.DataFrame:
    return wide(rows, names).stack().rename_axis(["time", "name"]).to_frame("value")


# Each with its table, the rows and columns at the smaller size, and the options.
GROWING = {
    "wide": (wide, 500, 500, {}),
    "--pivot": (long, 1000, 50, {"pivot": "name", "every": "5s"}),
    "--by": (long, 1000, 20, {"by": "name"}),
}


def read(path: Path, by: str | None = None, **options: str) -> None:
    tables = load_tables(path)
    for machine in split_by(tables, by).values() if by else [tables]:
        to_series(machine, Reading(**options))


def seconds(reader: Callable[[Path], object], path: Path) -> np.ndarray:
    """The least wall-clock time and the least CPU time of a few runs."""
    taken = []
    for _ in range(REPEATS):
        start = time.perf_counter(), time.process_time()
        reader(path)
        taken.append(np.subtract((time.perf_counter(), time.process_time()), start))
    return np.min(taken, axis=0)


def compare_forms(path: Path, rows: int) -> None:
    results, peer = [], None
    for form, content in forms(rows):
        size = path.write_bytes(content) // 10**6
        peer = seconds(pd.read_csv, path) if peer is None else peer
        own = seconds(read, path)
        ratios = dict(zip(("times pandas", "in CPU time"), own / peer, strict=True))
        results.append({"form": form, "MB": size, "seconds": own[0], **ratios})
    title = f"Reading {rows:,} rows; pandas.read_csv takes {peer[0]:.2f} s on the clean file"
    print_table(title, results)


def compare_sizes(path: Path) -> None:
    results = []
    for case, (table, rows, columns, options) in GROWING.items():
        taken = []
        for size in ((rows, columns), (10 * rows, columns), (rows, 10 * columns)):
            table(*size).to_csv(path)
            taken.append(seconds(partial(read, **options), path)[1])
        ratios = {"10 × rows": taken[1] / taken[0], "10 × sensors": taken[2] / taken[0]}
        results.append({"case": case, "rows": rows, "sensors": columns, "s": taken[0], **ratios})
    print_table("CPU time, and its multiple at ten times the size", results)


def main(megabytes: int = 200) -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare_forms(Path(folder, "table.csv"), megabytes * 10**6 // BYTES_PER_ROW)
        compare_sizes(Path(folder, "table.csv"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
