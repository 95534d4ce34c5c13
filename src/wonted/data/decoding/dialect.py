"""A text file's encoding and separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

from charset_normalizer import from_bytes

from wonted.data.decoding.layout import kind_of
from wonted.errors import WontedError

Opener: TypeAlias = Callable[[], Any]
"""Gives a new stream of a file's bytes each time that it is called."""

# A table has few letters to go by, so only what Windows and spreadsheets write is considered.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# By preference: a comma may also be a decimal mark.
SEPARATORS = "\t;|,"
SPACES = " "
# The top of a file: room for long titles, and for a few rows of the most columns.
TOP_LINES, TOP_CHARACTERS, SAMPLE_BYTES = 300, 2**21, 2**16
SNIFFED_LINES, SNIFFED_CHARACTERS = 7, 500


@dataclass(frozen=True)
class Dialect:
    encoding: str
    separator: str

    def lines(self, opener: Opener) -> io.TextIOWrapper:
        encoding = "utf_8_sig" if self.encoding == "utf_8" else self.encoding
        return io.TextIOWrapper(opener(), encoding, errors="replace")

    def rows(self, lines: Iterable[str]) -> Any:
        """A `csv.reader` of the lines."""
        trimmed = (line.strip() for line in lines) if self.separator == SPACES else lines
        return csv.reader(trimmed, delimiter=self.separator, skipinitialspace=True)


def find_dialect(opener: Opener, source: str) -> tuple[Dialect, list[str]]:
    """The dialect, and the first lines of the file."""
    with opener() as stream:
        sample = stream.read(SAMPLE_BYTES)
    if len(sample) == SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(128, 256)))  # it may end within a character
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=1)  # tables are not prose
    # Bytes are hardly ever valid UTF-8 by chance, however odd its symbols look.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise WontedError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252."
            ' Save it as "CSV UTF-8", Excel or Parquet.'
        )
    with Dialect(match.encoding, SPACES).lines(opener) as text:
        lines = list(islice(io.StringIO(text.read(TOP_CHARACTERS)), TOP_LINES))
    return Dialect(match.encoding, _separator([line for line in lines if line.strip()])), lines


def _separator(lines: list[str]) -> str:
    """Lines from the middle vote one by one, so that no title or odd row can decide it."""
    typical = [line[:SNIFFED_CHARACTERS].strip("\n ") for line in lines[len(lines) // 2 :]]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    votes: Counter[str] = Counter()
    for line in typical[:SNIFFED_LINES]:
        with suppress(csv.Error):
            votes[sniffer.sniff(re.sub(r'"[^"]*"', "", line), SEPARATORS).delimiter] += 1
    separator = max(votes, key=votes.__getitem__, default=None)
    if separator and not (separator == "," and _one_column_with_commas(lines)):
        return separator
    cells = typical[0].split() if typical else []
    return SPACES if sum(kind_of(cell) in ("number", "time") for cell in cells) > 1 else "\t"


def _one_column_with_commas(lines: list[str]) -> bool:
    """Whether the commas are decimal marks, under a header that has none."""
    others = [line for line in lines if not re.fullmatch(r"[-+]?[\d.]+,\d+(E.\d+)?\s*", line, re.I)]
    return bool(others) and not any("," in line for line in others)
