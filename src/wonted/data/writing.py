"""Writing a table of results."""

from os import PathLike

import pandas as pd


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write CSV or Parquet, by suffix."""
    (frame.to_parquet if str(path).endswith(".parquet") else frame.to_csv)(path)
