"""The events of each incident in a stream: its start, any turn for the worse, its end."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal
from uuid import uuid4

import numpy as np

from wonted.incident import SEVERITIES, Incident, SeriesIncident
from wonted.series.incidents import NEAR, NEAR_ROWS_PER_QUIET, QUIET_ROWS
from wonted.series.model import Scored
from wonted.series.rules import EVENT_ROWS

EventKind = Literal["opened", "updated", "recovered", "closed", "withdrawn", "found"]

# An incident has recovered after this many rows without an alarm. With the 8 rows by which an
# incident may outlast its fault, that is within 32.
RECOVERY_ROWS = 20
# The fewest rows over which it shows whether an incident's end keeps moving.
SETTLING_ROWS = 8
# One that has come back from two lulls within this many rows must be quiet for QUIET_ROWS.
FLAPPING_ROWS = 256
# A jump is this many median steps: for normal noise, 3.4 standard deviations of a step.
JUMP = 5


@dataclass(frozen=True)
class Event:
    """A stream's incident is `opened`, perhaps `updated` and `recovered`, and then `closed`, or
    `withdrawn` if it is not borne out. One in a whole file or a photo is just `found`."""

    kind: EventKind
    id: str
    """The same in every event of one incident."""
    incident: Incident

    def to_dict(self) -> dict[str, Any]:
        return {"event": self.kind, "id": self.id, **self.incident.to_dict()}


@dataclass(frozen=True)
class PendingIncident:
    """An incident whose scores are not final, and what has been told of it."""

    incident: SeriesIncident
    channels: tuple[str, ...]
    rank: int
    """All the channels that were told, and the worst severity."""
    lulls: tuple[int, ...] = ()
    """The last few rows after which it fell quiet for long enough to recover."""
    recovered_at: int | None = None
    """The row at which it had stopped, if it was told to have recovered."""
    last_seen: tuple[int, int] | None = None
    """The stream's rows at an earlier look, and the incident's stop then."""
    earlier: SeriesIncident | None = None
    """How it stood when the sums behind it were dropped, as after an upgrade."""

    @classmethod
    def of(cls, incident: SeriesIncident) -> PendingIncident:
        return cls(incident, incident.channels, _rank(incident))

    @property
    def quiet_at(self) -> int:
        """The first row at which it can have recovered."""
        settled = self.last_seen[0] + SETTLING_ROWS if self.last_seen else 0
        return max(self.incident.stop_row + RECOVERY_ROWS, settled)

    def next_look(self, rows: int) -> float:
        """The row at which it may have recovered or, for a while after that, come back."""
        if self.recovered_at is not None:
            return rows + RECOVERY_ROWS if rows < self.recovered_at + 2 * QUIET_ROWS else math.inf
        stop = self.incident.stop_row
        if self.lulls[-1:] != (stop,):
            return max(self.quiet_at, rows + 1)
        # It is quiet, and yet has not recovered.
        return min(
            stop + QUIET_ROWS if rows < stop + QUIET_ROWS else math.inf, rows + RECOVERY_ROWS
        )

    def standing(self, key: str) -> Event:
        return Event("opened" if self.recovered_at is None else "recovered", key, self.incident)

    def whole(self, incident: SeriesIncident) -> SeriesIncident:
        """The incident with any earlier part of it."""
        if (earlier := self.earlier) is None or earlier.start_row >= incident.start_row:
            return incident
        worse = max(incident, earlier, key=lambda each: (_rank(each), each.peak))
        return replace(
            worse,
            start_row=earlier.start_row,
            start=earlier.start,
            stop_row=incident.stop_row,
            end=incident.end,
            channels=tuple(dict.fromkeys((*worse.channels, *incident.channels, *earlier.channels))),
        )

    def continued(
        self, incident: SeriesIncident, rows: int, wait: int
    ) -> tuple[PendingIncident, list[EventKind]]:
        """This with the `incident` as it stands after that many rows, and the events that are due.

        It must `wait` at least that many rows after its last alarm in order to recover.
        """
        channels = tuple(dict.fromkeys((*self.channels, *incident.channels)))
        rank = max(self.rank, _rank(incident))
        updated = replace(self, incident=incident, channels=channels, rank=rank)
        stop = incident.stop_row
        relapsed = stop > (self.recovered_at or math.inf) + RECOVERY_ROWS
        kinds: list[EventKind] = []
        if relapsed or (channels, rank) != (self.channels, self.rank):
            updated, kinds = replace(updated, recovered_at=None), ["updated"]
        lulls = [row for row in self.lulls if RECOVERY_ROWS < stop - row < FLAPPING_ROWS][-2:]
        if updated._is_quiet(rows):
            updated = replace(updated, lulls=(*lulls, stop))
            wait = max(wait, QUIET_ROWS if len(lulls) >= 2 else 0)
            if updated.recovered_at is None and rows - stop >= wait:
                updated, kinds = replace(updated, recovered_at=stop), [*kinds, "recovered"]
        if self.last_seen is None or rows >= self.last_seen[0] + SETTLING_ROWS:
            updated = replace(updated, last_seen=(rows, incident.stop_row))
        return updated, kinds

    def _is_quiet(self, rows: int) -> bool:
        """Quiet rows alone do not tell: a small shift alarms only once many rows have followed, up
        to QUIET_ROWS over its score. But its alarms then keep pace with the rows."""
        stop = self.incident.stop_row
        if rows - stop >= QUIET_ROWS or rows < self.quiet_at:
            return rows - stop >= QUIET_ROWS
        if self.last_seen is None:
            return not (rows - stop) * self.incident.peak < 2 * QUIET_ROWS  # NaN for no data
        rows_then, stop_then = self.last_seen
        return 2 * (stop - stop_then) < rows - rows_then


def announce(
    known: dict[str, PendingIncident],
    ended: Sequence[SeriesIncident],
    expected: Sequence[SeriesIncident],
    final: int,
    rows: int,
    wait: Callable[[SeriesIncident], int] = lambda _: 0,
) -> tuple[list[Event], dict[str, PendingIncident]]:
    """The events that are due, and the incidents still pending, given those `known` before.

    `ended` are final. `expected` are the others that there would be if the data stopped here, after
    that many `rows`. Scores are final before row `final`.
    """
    events, unmatched, pending = [], dict(known), {}
    for found in sorted([*ended, *expected], key=lambda incident: incident.start_row):
        if (key := _same(found, unmatched)) is not None:
            one = unmatched.pop(key)
        elif found.start_row < final or not _too_short(found):
            events.append(Event("opened", key := uuid4().hex, found))
            one = PendingIncident.of(found)
        else:
            continue
        goes_on = found in expected  # `wait` reads every row, so it is asked of no other
        one, kinds = one.continued(one.whole(found), rows, wait(found) if goes_on else 0)
        if goes_on:
            pending[key] = one
        else:  # what is closed needs no word of its recovery
            kinds = [*(kind for kind in kinds if kind != "recovered"), "closed"]
        events += [Event(kind, key, one.incident) for kind in kinds]
    for key, one in unmatched.items():
        if one.incident.stop_row > final:
            pending[key], kinds = one.continued(one.incident, rows, 0)
        else:
            kinds = ["closed" if one.earlier else "withdrawn"]
        events += [Event(kind, key, one.incident) for kind in kinds]
    return events, pending


def rows_to_wait(scored: Scored, incident: SeriesIncident) -> int:
    """0, unless its channel jumped at its start and has not jumped back.

    A cycle that has moved by less than its range alarms only at its crests, while it lasts. So it
    must be quiet for as long as it takes to end an incident, which is longer near the threshold.
    """
    series = scored.series
    if incident.kind != "unusual" or incident.start_row < series.positions[0]:
        return 0
    c = series.channels.index(incident.channels[0])
    steps = np.nan_to_num(scored.steps[:, c])
    start, stop = np.array([incident.start_row, incident.stop_row]) - series.positions[0]
    onset = max(steps[start : start + SETTLING_ROWS], key=abs)
    # A jump back would have been among the last things to alarm.
    back = (-np.sign(onset) * steps[max(stop - RECOVERY_ROWS, start) :]).max()
    if abs(onset) <= JUMP * np.median(np.abs(steps)) or back > abs(onset) / 2:
        return 0
    near = (scored.channel_scores[-QUIET_ROWS:, c] >= NEAR).any()
    return QUIET_ROWS * (NEAR_ROWS_PER_QUIET if near else 1)


def _rank(incident: Incident) -> int:
    return SEVERITIES.index(incident.severity)


def _same(incident: SeriesIncident, known: dict[str, PendingIncident]) -> str | None:
    """The known incident that this one has grown out of, if any."""
    overlapping = {
        key: abs(other.start_row - incident.start_row)
        for key, other in ((key, one.incident) for key, one in known.items())
        if (other.kind == "no_data") == (incident.kind == "no_data")
        and other.start_row < incident.stop_row
        and incident.start_row < other.stop_row
        and not set(other.channels).isdisjoint(incident.channels)
    }
    return min(overlapping, key=overlapping.__getitem__, default=None)


def _too_short(incident: SeriesIncident) -> bool:
    """A channel that has not reported in a stream's first few rows is no outage yet."""
    return incident.kind == "no_data" and incident.stop_row - incident.start_row < EVENT_ROWS
