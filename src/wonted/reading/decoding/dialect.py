"""A text file's encoding and separator."""

import csv
import io
import locale
import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from charset_normalizer import from_bytes

from wonted.errors import WontedError
from wonted.reading.decoding.layout import kind_of

Content: TypeAlias = Path | bytes
"""A file, or what was unpacked from one."""

# A table has too few letters to tell its language, so the first of these that fits is taken.
# On Windows the computer's own code page comes early, as that is what its spreadsheets write.
OWN = [page for page in [locale.getencoding()] if page.startswith("cp")]
NARROW = ["utf_8", *OWN, "cp1252", "cp932", "cp1250", "cp1251"]
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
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

    def lines(self, content: Content, newline: str | None = None) -> io.TextIOWrapper:
        return decoded(opened(content), self.encoding, newline)

    def top(self, content: Content) -> list[str]:
        """The first lines."""
        lines: list[str] = []
        with self.lines(content) as text:
            room = TOP_CHARACTERS
            while len(lines) < TOP_LINES and (line := text.readline(room)):
                lines.append(line)
                room -= len(line)
        return lines

    def rows(self, lines: Iterable[str]) -> Any:
        """A `csv.reader` of the lines."""
        trimmed = (line.strip() for line in lines) if self.separator == SPACES else lines
        return csv.reader(trimmed, delimiter=self.separator, skipinitialspace=True)


def opened(content: Content) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def find_dialect(content: Content, source: str) -> Dialect:
    with opened(content) as stream:
        encoding = find_encoding(stream.read(SAMPLE_BYTES), source)
    lines = Dialect(encoding, SPACES).top(content)
    return Dialect(encoding, _separator([line for line in lines if line.strip()]))


def decoded(stream: BinaryIO, encoding: str, newline: str | None = None) -> io.TextIOWrapper:
    without_mark = "utf_8_sig" if encoding == "utf_8" else encoding
    return io.TextIOWrapper(stream, without_mark, "replace", newline)


def find_encoding(sample: bytes, source: str) -> str:
    if len(sample) == SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(128, 256)))  # it may end within a character
    wide = 8 * sample.count(0) > len(sample)  # digits in UTF-16 are half noughts
    wanted = WIDE if wide else NARROW
    matches = from_bytes(sample, cp_isolation=wanted, threshold=math.inf)
    fitting = [encoding for match in matches for encoding in match.could_be_from_charset]
    encoding = min(fitting, key=lambda encoding: wide or wanted.index(encoding), default=None)
    if encoding is None:
        raise WontedError(
            f"{source} is not text in UTF-8, UTF-16 or a Windows code page."
            ' Save it as "CSV UTF-8", Excel or Parquet.'
        )
    return encoding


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
