"""What a stream needs in order to go on in another process: JSON and rows, and no pickle."""

import json
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from wonted.alarms.evidence import Evidence
from wonted.alarms.grouping import Group, Grouper
from wonted.alarms.incident import SeriesIncident
from wonted.alarms.tracking import Tracker

RECORDS: dict[str, Any] = {record.__name__: record for record in (Evidence, SeriesIncident)}


@dataclass(frozen=True)
class Snapshot:
    state: str
    seen: bytes
    """These two are as they were at the stream's last look."""
    unseen: bytes
    """The rows pushed since."""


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
            record = RECORDS[fields.pop("$record")]
            return record(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})
        if "$time" in fields:
            return pd.Timestamp(fields["$time"])
        return np.array(fields["$array"]) if "$array" in fields else fields

    return json.loads(text, object_hook=revive)


def tracker_state(tracker: Tracker) -> list[dict[str, Any]]:
    return [_grouper_state(grouper) for grouper in (tracker._alarms, tracker._outages)]


def restore_tracker(tracker: Tracker, state: list[dict[str, Any]]) -> None:
    for grouper, saved in zip((tracker._alarms, tracker._outages), state, strict=True):
        groups = [Group(start, dict(sums), dict(ends)) for start, sums, ends in saved["open"]]
        grouper.open, grouper.rows_seen = groups, saved["rows"]
        grouper._bursts = {c: (groups[place], scores) for c, place, scores in saved["bursts"]}
        grouper._newest = groups[-1] if saved["newest is open"] else None


def _grouper_state(grouper: Grouper[Evidence]) -> dict[str, Any]:
    groups = grouper.open
    return {
        "rows": grouper.rows_seen,
        "open": [(group.start, [*group.sums.items()], [*group.ends.items()]) for group in groups],
        "bursts": [(c, groups.index(own), scores) for c, (own, scores) in grouper._bursts.items()],
        "newest is open": grouper._newest in groups,
    }
