"""How long a large CSV takes to become a series: python -m benchmarks.reading [MEGABYTES]."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.tables import print_table
from wonted.reading.options import Reading
from wonted.reading.read import load_tables, to_series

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


def seconds(read: Callable[[Path], object], path: Path) -> float:
    """The best of a few runs."""
    taken = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        read(path)
        taken.append(time.perf_counter() - start)
    return min(taken)


def main(megabytes: int = 200) -> None:
    rows, results, peer = megabytes * 10**6 // BYTES_PER_ROW, [], None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for form, content in forms(rows):
            size = path.write_bytes(content) // 10**6
            peer = peer or seconds(pd.read_csv, path)
            own = seconds(lambda file: to_series(load_tables(file), Reading()), path)
            results.append({"form": form, "MB": size, "seconds": own, "times pandas": own / peer})
    title = f"Reading {rows:,} rows; pandas.read_csv takes {peer:.2f} s on the clean file"
    print_table(title, results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
