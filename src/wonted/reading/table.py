"""A decoded table, before anything is decided about its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Self

import pandas as pd

from wonted.arrays import Ints
from wonted.errors import WontedError
from wonted.phrases import listed

INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+|#")


@dataclass(frozen=True, eq=False)
class Table:
    """One file or frame, with columns under distinct names in text."""

    frame: pd.DataFrame
    source: str
    """What to call it in a message."""
    positions: Ints
    """Where each row stands in the whole input."""
    named: bool = True
    """False where the input had no names, and the columns were numbered instead."""
    decimal: str = "."
    """The decimal mark to assume for numbers that are still text."""
    regional: bool = False
    """Whether the numbers showed that mark, in a kind of file that may have either."""
    unclear: Mapping[str, str] = field(default_factory=dict)
    """Where nothing showed it: a number such as 10.844, for each column that depends on it."""
    notes: tuple[str, ...] = ()
    machine: tuple[str, str] | None = None
    """For one machine's part of a long table: the column that names it, and the name."""

    @property
    def names(self) -> list[str]:
        return self.frame.columns.tolist()

    def take(self, rows: Ints) -> Self:
        return replace(self, frame=self.frame.iloc[rows], positions=self.positions[rows])

    def name_of(self, wanted: str, purpose: str) -> str:
        """The column that `wanted` means. `purpose` ends the error, as in "to ignore"."""
        found = matching(wanted, self.names)
        if found is None:
            raise WontedError(
                f'{self.source} has no column "{wanted}" {purpose}.{suggestion(wanted, self.names)}'
                f" Its columns are: {listed(self.names)}."
            )
        return found


def tidy(name: Any) -> str:
    """A name as text on one line, without stray spaces or characters that steer a terminal."""
    text = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    return " ".join(INVISIBLE.sub(" ", unicodedata.normalize("NFC", text)).split())


def distinct(names: Iterable[Any]) -> list[str]:
    """Tidy names, with a number on each that is empty or repeats an earlier one."""
    seen: Counter[str] = Counter()
    result = []
    for place, given in enumerate(names):
        name = stem = tidy(given) or f"Unnamed: {place}"
        while seen[name]:
            seen[stem] += 1
            name = f"{stem} ({seen[stem]})"
        seen[name] += 1
        result.append(name)
    return result


def key(name: Any) -> str:
    """What two spellings of a name have in common."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold().replace(" ", "").replace("_", "")


def words(name: str) -> list[str]:
    """The lower-case words of a name, whether it is written "row no", row_no or RowNo."""
    return [word.lower() for word in WORD.findall(name)]


def matching(wanted: str, names: Iterable[str]) -> str | None:
    """The name itself or, failing that, the one name that differs only in case and spacing."""
    names = list(names)
    if wanted in names:
        return wanted
    target = key(wanted)
    alike = [name for name in names if key(name) == target]
    return alike[0] if len(alike) == 1 else None


def suggestion(wanted: str, names: Iterable[str]) -> str:
    """A sentence with the near matches, led by a space; nothing if there are none."""
    by_key = {key(name): name for name in names}
    near = [f'"{by_key[close]}"' for close in get_close_matches(key(wanted), by_key)]
    return f" Did you mean {' or '.join(near)}?" if near else ""
