"""pandas parses on every core, but only a file in UTF-8 with no empty line above its data."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from wonted.data.decoding.dialect import WIDE, Content, Dialect, opened

# Small enough to stay in the processor's cache.
CHUNK_BYTES = 2**19


@contextmanager
def plain_copy(content: Content, dialect: Dialect, skipped: int) -> Iterator[Path]:
    """A temporary file in UTF-8 of all but the first `skipped` rows."""
    with dialect.lines(content, newline="") as lines:
        rows = dialect.rows(lines)
        count = max((rows.line_num for _ in islice(rows, skipped)), default=0)
    with dialect.lines(content, newline="") as lines:
        unwanted = sum(map(len, islice(lines, count)))
        decoder = codecs.getincrementaldecoder(lines.encoding)("replace")
    with TemporaryDirectory(prefix="wonted-") as folder:
        path = Path(folder, "table.csv")
        with opened(content) as source, path.open("wb") as copy:
            while chunk := source.read(CHUNK_BYTES):
                plain = dialect.encoding not in WIDE and chunk.isascii()
                if unwanted or not plain or decoder.getstate()[0]:
                    text = decoder.decode(chunk)
                    chunk, unwanted = text[unwanted:].encode(), max(unwanted - len(text), 0)
                copy.write(chunk)
        yield path
