"""What a stream needs in order to go on in another process: JSON and rows, and no pickle."""

import json
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from wonted.incident import SeriesIncident
from wonted.series.reasons import Observation
from wonted.series.streaming.events import PendingIncident
from wonted.series.streaming.levels import Level

RECORDS: dict[str, Any] = {
    r.__name__: r for r in (Level, Observation, SeriesIncident, PendingIncident)
}


@dataclass(frozen=True)
class Snapshot:
    state: str
    seen: bytes
    """These two are as they were at the stream's last look."""
    unseen: bytes
    """The rows pushed since."""
    tags: str = ""
    """The values of a row that is not whole yet."""


def encode(state: dict[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {"$record": type(value).__name__, **vars(value)}
        if isinstance(value, datetime):
            return {"$time": value.isoformat()}
        return {"$array": value.tolist()} if isinstance(value, np.ndarray) else value.item()

    return json.dumps(state, default=plain)


def decode(text: str) -> dict[str, Any]:
    def revive(fields: dict[str, Any]) -> Any:
        if "$record" in fields:
            record = RECORDS.get(fields.pop("$record"), dict)
            return record(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})
        if "$time" in fields:
            return pd.Timestamp(fields["$time"])
        return np.array(fields["$array"]) if "$array" in fields else fields

    state = json.loads(text, object_hook=revive)
    if "open" in state:  # format 1, whose sums behind an incident were of other statistics
        pending = {key: PendingIncident.of(incident) for key, incident in state["open"].items()}
        state |= {"pending": pending, "levels": {}, "incidents": None}
    return state
