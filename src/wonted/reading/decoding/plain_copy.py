"""pandas parses on every core, but only a file in UTF-8 with no empty line above its data."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from wonted.reading.decoding.dialect import Content, Dialect

# Small enough to stay in the processor's cache.
CHUNK_BYTES = 2**19


@contextmanager
def plain_copy(content: Content, dialect: Dialect, skipped: int) -> Iterator[Path]:
    """A temporary file in UTF-8 of all but the first `skipped` rows."""
    with TemporaryDirectory(prefix="wonted-") as folder:
        path = Path(folder, "table.csv")
        with (
            dialect.lines(content, newline="") as lines,
            path.open("w", encoding="utf-8", newline="") as copy,
        ):
            for _ in islice(dialect.rows(lines), skipped):
                pass
            shutil.copyfileobj(lines, copy, CHUNK_BYTES)
        yield path
