"""What `check` and `scan` return, whatever the kind of data."""

from dataclasses import dataclass
from enum import IntEnum
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wonted.alarms.incident import Incident
from wonted.arrays import Bools, Floats, Ints


class Status(IntEnum):
    """Whether a row or image was judged and, if not, why."""

    JUDGED = 0
    NO_DATA = 1
    OFF = 2
    UNREADABLE = 3


STATUS_NAMES = [status.name.lower() for status in Status]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """One value per row or image, in the input's order, and the incidents among them."""

    scores: Floats
    """1 is the alarm threshold. NaN where the row or image was not judged."""
    incidents: list[Incident]
    tasks: pd.Categorical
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
        """ "judged", or why not: "no_data", "off" or "unreadable"."""
        return np.array(STATUS_NAMES, dtype=object)[self.status_codes]

    def to_frame(self) -> pd.DataFrame:
        """Task, status, score and alarm, on the input's index."""
        status = pd.Categorical.from_codes(self.status_codes, pd.Index(STATUS_NAMES))
        columns = {"task": self.tasks, "status": status, "score": self.scores, "alarm": self.alarms}
        return pd.DataFrame(columns, index=self.index)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        from wonted.report import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        counts = f"{len(self.scores)} scores, {self.alarms.sum()} alarms"
        return f"<{type(self).__name__}: {counts}, {len(self.incidents)} incidents>"
