"""The labelled series of a data folder.

`series/index.csv` lists them, and `series/<collection>/<name>.parquet` holds each one's channels,
its `label` and, where it has times, its `timestamp`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from wonted.arrays import Bools


@dataclass(frozen=True)
class Dataset:
    """One labelled series. Its first `train_rows` rows are the ones to teach."""

    collection: str
    name: str
    source: str
    split: str
    """TSB-AD's `eva`, `tuning` or `other`. Empty in the other collections."""
    rows: int
    channels: int
    train_rows: int
    path: Path

    def read(self) -> tuple[pd.DataFrame, Bools]:
        """The table without its labels, and the labels."""
        frame = pd.read_parquet(self.path)
        labels = frame.pop("label").to_numpy(dtype=bool)
        return frame, labels


def series_folder(data: str | PathLike[str]) -> Path:
    """The folder that holds `index.csv`: the data folder's `series`, or the data folder itself."""
    for folder in (Path(data, "series"), Path(data)):
        if (folder / "index.csv").is_file():
            return folder
    raise SystemExit(f"error: {data} has no series/index.csv. Give the benchmark data folder.")


def datasets(
    data: str | PathLike[str], collection: str, splits: Collection[str] = ()
) -> list[Dataset]:
    """The series of one collection, in the index's order: all, or those of the given splits."""
    folder = series_folder(data)
    index = pd.read_csv(folder / "index.csv", keep_default_na=False, dtype={"name": str})
    return [
        Dataset(
            collection=collection,
            name=entry["name"],
            source=entry["source_dataset"],
            split=entry["tsb_split"],
            rows=entry["rows"],
            channels=entry["channels"],
            train_rows=entry["train_rows"],
            path=folder / collection / f"{entry['name']}.parquet",
        )
        for entry in index[index["collection"] == collection].to_dict("records")
        if not splits or entry["tsb_split"] in splits
    ]


def published(data: str | PathLike[str], collection: str) -> pd.DataFrame:
    """Other methods' VUS-PR on `tsb-u` or `tsb-m`: a row per series, a column per method."""
    name = f"published_{collection.replace('-', '_')}.csv"
    return pd.read_csv(series_folder(data) / name, index_col="name")
