"""What users can say about how their tables are read."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from os import PathLike
from typing import Any, Self


@dataclass(frozen=True)
class Reading:
    """How a task's tables become a series. It is stored with the task, as JSON."""

    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    """Columns that become channels, whatever their names or values suggest."""
    angles: tuple[str, ...] = ()
    """Channels that go round, so that `every` takes their circular mean."""
    time: str | None = None
    """The time column. Found by itself unless named."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February. Needed only where the dates themselves don't tell."""
    decimal: str | None = None
    """The decimal mark, "." or ",". Used only where nothing tells what a number like 10.844 is."""
    by: str | None = None
    """The column that names the machine, in a long table of several."""
    pivot: str | None = None
    """The column that names the tag, in a table with one row per tag and time."""
    every: str | None = None
    """Resample to one row in each such span, such as "1min"."""
    off: str | None = None
    """One comparison that holds while the machine is stopped, such as "Current < 0.5"."""

    channels: tuple[str, ...] | None = None
    """Settled by the first lesson. Later input must have these, and is put in this order."""
    step: float | None = None
    """Settled by the first lesson: the usual seconds between rows, where there are times."""
    gap: float | None = None
    """Settled by the first lesson: a pause of more seconds than this breaks the series."""
    source_step: float | None = None
    """Settled by the first lesson, with `every`: the seconds between rows before resampling."""
    unused: tuple[str, ...] = ()
    """Settled by the first lesson: its other columns, which need no note when they come again."""
    flat: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Settled by the first lesson: pivoted tags that never changed, which exports may omit."""
    totals: Mapping[str, float] | None = field(default=None, hash=False)
    """Settled by the first lesson, with `every`: each running total's usual rise in a span."""
    directions: tuple[str, ...] = ()
    """Settled by the first lesson, with `every`: channels that look like angles."""

    def to_json(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in stored.items()}
        return cls(**fields)


@dataclass(frozen=True)
class Selection:
    """Which rows of one input to use."""

    rows: slice | None = None
    start: str | datetime | None = None
    end: str | datetime | None = None
    """Half-open: a row at exactly this time is left out."""
    exclude: object | str | PathLike[str] | None = None
    """A table of events, with a start and an end each, to leave out."""
