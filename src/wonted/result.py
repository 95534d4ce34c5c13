"""What `check` and `scan` return, whatever the kind of data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError
from wonted.incident import Incident, SeriesIncident
from wonted.reading.series import Series


class Status(IntEnum):
    """Whether a row or image was judged and, if not, why."""

    JUDGED = 0
    NO_DATA = 1
    OFF = 2
    UNREADABLE = 3


STATUS_NAMES = [status.name.lower() for status in Status]

type TaskNames = pd.Categorical[Any]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """One value per row or image, in the input's order, and the incidents among them."""

    scores: Floats
    """1 is the alarm threshold. NaN where the row or image was not judged."""
    incidents: list[Incident]
    tasks: TaskNames
    """The task that each row or image was checked against."""
    status_codes: Ints
    index: pd.Index
    notes: tuple[str, ...] = ()
    """Sentences on how the input was read or judged, for the user."""

    @property
    def alarms(self) -> Bools:
        return self.scores >= 1

    @property
    def status(self) -> NDArray[Any]:
        """Each is "judged", or why it was not: "no_data", "off" or "unreadable"."""
        return np.array(STATUS_NAMES, dtype=object)[self.status_codes]

    def status_counts(self) -> dict[str, int]:
        """How many rows or images have each status that occurs."""
        counts = np.bincount(self.status_codes).tolist()
        return {name: count for name, count in zip(STATUS_NAMES, counts, strict=False) if count}

    def to_dict(self) -> dict[str, Any]:
        """The incidents and what was judged, as plain JSON values."""
        return {
            "incidents": [incident.to_dict() for incident in self.incidents],
            "alarms": int(self.alarms.sum()),
            "status": self.status_counts(),
            "notes": list(self.notes),
        }

    def to_frame(self) -> pd.DataFrame:
        """Task, status, score and alarm, on the input's index."""
        status = pd.Categorical.from_codes(self.status_codes, pd.Index(STATUS_NAMES))
        columns = {"task": self.tasks, "status": status, "score": self.scores, "alarm": self.alarms}
        return pd.DataFrame(columns, index=self.index)

    def to_table(self) -> pd.DataFrame:
        """What `--scores` writes."""
        return self.to_frame()

    def page(self) -> str:
        """The report, as one self-contained HTML page."""
        raise NotImplementedError

    def report(self, path: str | PathLike[str]) -> None:
        """Write the report to a file. It opens offline."""
        page = self.page()
        try:
            Path(path).write_text(page, encoding="utf-8", errors="replace")
        except OSError as error:
            raise WontedError(
                f"The report cannot be written to {path}: {error.strerror}. Choose another path."
            ) from error

    def __repr__(self) -> str:
        counts = f"{len(self.scores)} scores, {self.alarms.sum()} alarms"
        return f"<{type(self).__name__}: {counts}, {len(self.incidents)} incidents>"


@dataclass(frozen=True)
class Finding:
    """An incident, and where it lies among the rows in time order."""

    incident: SeriesIncident
    rows: slice


@dataclass(frozen=True, eq=False)
class Judged:
    """One task's rows and scores in time order, with what is needed to draw them."""

    task: str | None
    method: str
    series: Series
    scores: Floats
    findings: Sequence[Finding]
    nearest_taught: Callable[[str, slice], Floats]
    """For a channel and rows of `series`: the most alike taught stretch, in the same units.

    It is as long as the rows, or shorter where no taught segment is that long."""
    illustrate: Callable[[str, int], dict[str, tuple[Floats, Floats]]]
    """For a channel and a row: the method's titled maps, for a taught window and for this one.

    Empty unless the method draws any."""
    totals: Sequence[str] = ()
    """The channels that are judged by their rate."""
    expected_band: Callable[[str, slice], tuple[Floats, Floats]] | None = None
    """For a channel and rows: the low and high edge of the expected value, or of a total's rate."""
