"""The options for reading a table, and the schema that a task's first lesson gives.

Each option is declared here alone. Every interface is built from these fields and their metadata.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self

from wonted.errors import WontedError


def _option(metavar: str, text: str, flag: str | None = None, default: Any = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text, "flag": flag})


@dataclass(frozen=True)
class Notation:
    """How an input writes dates, numbers and text.

    A task keeps that of its first lesson, but each later input may give its own.
    """

    day_first: bool | None = _option("", "How to read 01/02/2024.", "--day-first/--month-first")
    decimal: str | None = _option(".|,", "How to read 10.844, if nothing tells.")
    time_format: str | None = _option("FORMAT", 'For times of other forms: "%Y-%j %Hh%M".')
    timezone: str | None = _option("ZONE", "Where the clock is, such as Europe/Berlin.")
    encoding: str | None = _option("NAME", "The code page of text files, such as cp1251.")


@dataclass(frozen=True)
class Options(Notation):
    """What the user asked for."""

    ignore: tuple[str, ...] = _option("COLUMN", "Leave out a column.", default=())
    time: str | None = _option("COLUMN", "The time column, if it is not found.")
    by: str | None = _option("COLUMN", "One task for each machine named here.")
    pivot: str | None = _option("COLUMN", "The tags, given one to a row.")
    every: str | None = _option("SPAN", "Resample, for example to 1min.")
    off: str | None = _option("TEST", 'When the machine is stopped: "Current < 0.5".')
    keep: tuple[str, ...] = ()
    """Columns that become channels, whatever their names or values suggest."""
    angles: tuple[str, ...] = ()
    """Channels that the user called angles. `every` takes their circular mean."""
    identifiers: tuple[str, ...] = ()
    """Channels of text, such as "B-017", that tell one cycle from the next."""


@dataclass(frozen=True)
class Schema:
    """What the first lesson showed."""

    channels: tuple[str, ...] | None = None
    """Later input must have these, and is put in this order."""
    unused: tuple[str, ...] = ()
    """The other columns, which need no note when they come again."""
    units: Mapping[str, str] = field(default_factory=dict, hash=False)
    """For each column whose cells named a unit, the one that its numbers are kept in."""
    quality: Mapping[str, list[Any]] = field(default_factory=dict, hash=False)
    """For each column of quality codes: the column that it is about, and the code for good."""
    subsecond: str | None = None
    """The column with the fraction of the second."""
    step: float | None = None
    """The usual seconds between rows, where there are times."""
    gap: float | None = None
    """A pause of more seconds than this breaks the series."""
    flat: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Pivoted tags that never changed, which exports may omit."""
    source_step: float | None = None
    """With `every`: the seconds between rows before resampling."""
    totals: Mapping[str, float] | None = field(default=None, hash=False)
    """With `every`: each running total's usual rise in a span."""
    directions: tuple[str, ...] = ()
    """With `every`: the channels that look like angles."""


@dataclass(frozen=True)
class Reading(Schema, Options):
    """How a task's tables become a series. The first lesson also fills in the time column, the
    order of day and month and the decimal mark, where the user left them open."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From the user's options, or from what `stored` gave."""
        for name in (option.name for option in fields(Options) if option.type == str | None):
            if not isinstance(value := given.get(name), str | None):
                raise WontedError(f"{name} is {value!r}. Give it as text, as on the command line.")
        if given.get("decimal") not in (None, ".", ","):
            raise WontedError(f'--decimal cannot use {given["decimal"]!r}. Give "." or ",".')
        ignore = given.get("ignore", ())
        own: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in given.items()}
        own["ignore"] = tuple(map(str, [ignore] if isinstance(ignore, str | int) else ignore))
        return cls(**own)

    def stored(self) -> dict[str, Any]:
        """The fields that are set, as the store keeps them."""
        return {name: value for name, value in vars(self).items() if value not in (None, (), {})}


@dataclass(frozen=True)
class Selection:
    """Which rows of one input to use."""

    rows: slice | range | tuple[int, int] | None = _option(
        "A:B", "Use rows A up to, not including, B."
    )
    start: str | datetime | None = _option("TIME", "Use rows from this time on.", "--from")
    end: str | datetime | None = _option("TIME", "Use rows before this time.", "--to")
    exclude: Any = _option("FILE", "A table of known faults to leave out.")


NOTATION = frozenset(option.name for option in fields(Notation))
# The keywords that stay with a task, and those that may be given anew with each input.
READING_OPTIONS = frozenset(option.name for option in fields(Options) if option.metadata) - NOTATION
SELECTION_OPTIONS = frozenset(option.name for option in fields(Selection)) | NOTATION
