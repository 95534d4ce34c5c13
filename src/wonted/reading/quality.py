"""Columns of quality codes, which say whether the value beside them can be believed."""

import re
from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np

from wonted.arrays import Bools
from wonted.reading.cells import to_numbers
from wonted.reading.options import Reading
from wonted.reading.table import Table, is_value, words

# A column of quality codes is named by one of the first or, if it says good and bad, the second.
QUALITY_WORDS, STATUS_WORDS = (
    {"quality", "qualität", "qual", "validity", "valid"},
    {"status", "flag"},
)
# What loggers write for good: 0 in OPC UA, 1, 100 as a percentage, and from 192 in classic OPC.
GOOD_CODES, OPC_GOOD = (0, 1, 100, 192), range(192, 220)
GOOD, BAD = r"(?i)good|ok$|valid|uncertain", r"(?i)bad|invalid"


def find_quality(table: Table, numeric: list[str], taken: Collection[str]) -> dict[str, list[Any]]:
    """Each column of quality codes, with the one of `numeric` that it is about and the good code.

    "Flow quality" is about Flow. A plain "Quality" is about the only other numbers, the column
    named Value or, where there are several such, the column on its left.
    """
    kinds = QUALITY_WORDS | STATUS_WORDS
    named = {n: words(re.sub(r" \(\d+\)$", "", n)) for n in table.names if n not in taken}
    named = {name: parts for name, parts in named.items() if kinds.intersection(parts[-1:])}
    others = {tuple(words(name)): name for name in numeric if name not in named} if named else {}
    values = list(filter(is_value, others.values())) or list(others.values())
    found: dict[str, list[Any]] = {}
    for name, (*stem, kind) in named.items():
        about = others.get(tuple(stem)) or others.get((*stem, "value"))
        if about is None and set(stem) <= {"opc", "data", "tag"}:
            left = table.names[table.names.index(name) - 1]
            several = sum(parts == named[name] for parts in named.values()) > 1
            about = left if several else values[0] if len(values) == 1 else None
        if about not in others.values():
            continue
        codes, text = to_numbers(table.frame[name]), table.frame[name]
        if (
            text.dtype.kind not in "biuf"
            and text.astype("string").str.match(f"{GOOD}|bad").mean() > 0.5
        ):
            found[name] = [about, 1]
        elif kind in QUALITY_WORDS and (codes == OPC_GOOD[0]).mean() > 0.1:
            found[name] = [about, OPC_GOOD[0]]
        elif kind in QUALITY_WORDS and np.array_equal(codes, codes.round(), equal_nan=True):
            for code in (code for code in GOOD_CODES if (codes == code).mean() > 0.5):
                found[name] = [about, code]
    return found


def bad_rows(table: Table, reading: Reading) -> dict[str, Bools]:
    """For each column with a quality beside it, the rows at which that is bad."""
    bad = {}
    for quality, (about, good) in reading.quality.items():
        for name, own in product(table.present([quality]), table.present([about])):
            column, codes = table.frame[name], to_numbers(table.frame[name])
            bad[own] = ~(np.isnan(codes) | (codes == good) | np.isin(codes, OPC_GOOD))
            if column.dtype.kind not in "biuf":
                bad[own] |= column.astype("string").str.match(BAD).to_numpy(bool, na_value=False)
    return bad
