"""Turning scored rows into incidents, for a whole file and a stream alike."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wonted.incident import IncidentKind, SeriesIncident
from wonted.series.checks.protocol import Cause
from wonted.series.evidence import Evidence, Scored
from wonted.series.grouping import Group, Grouper
from wonted.series.profile import Profile
from wonted.series.reasons import reason

CHANNELS_IN_A_REASON = 3


@dataclass(frozen=True)
class Finding:
    """An incident, and where it lies among the rows in time order."""

    incident: SeriesIncident
    rows: slice


class Tracker:
    """Follows one task's alarms and outages."""

    def __init__(
        self,
        task: str | None,
        channels: Sequence[str],
        profile: Profile,
        partners: Mapping[int, Sequence[int]],
    ) -> None:
        self._task, self._channels = task, channels
        self._profile, self._partners = profile, partners
        self._alarms, self._outages = Grouper[Evidence](), Grouper[Evidence]()

    def feed(self, scored: Scored, last: bool) -> list[Finding]:
        """The incidents that these rows end, in order. The `last` rows end all."""
        measure = partial(Evidence.of, scored, self._profile, self._alarms.rows_seen)
        starts = scored.series.starts
        alarms = self._alarms.feed(scored.channel_scores, starts, measure)
        outages = self._outages.feed(scored.outage.view(np.uint8), starts, measure)
        if last:
            alarms, self._alarms.open = alarms + self._alarms.open, []
            outages, self._outages.open = outages + self._outages.open, []
        return self._findings(alarms, outages)

    def open(self) -> list[Finding]:
        """The incidents that have begun and not yet ended, as they stand."""
        return self._findings(self._alarms.open, self._outages.open)

    def state(self) -> list[dict[str, Any]]:
        """What `restore` takes in order to go on from here."""
        return [self._alarms.state(), self._outages.state()]

    def restore(self, state: Sequence[Mapping[str, Any]]) -> None:
        for grouper, saved in zip((self._alarms, self._outages), state, strict=True):
            grouper.restore(saved)

    def _findings(
        self, alarms: Sequence[Group[Evidence]], outages: Sequence[Group[Evidence]]
    ) -> list[Finding]:
        found = [self._alarm(group.sums) for group in alarms]
        found += [self._outage(group.sums) for group in outages]
        return sorted(found, key=lambda finding: finding.rows.start)

    def _alarm(self, by_channel: Mapping[int, Evidence]) -> Finding:
        blamed = dict(sorted(by_channel.items(), key=lambda item: (-item[1].blame, item[0])))
        reasons = [
            f"{self._channels[c]}: {reason(blamed[c], self._profile, c, self._partner(c, blamed))}"
            for c in list(blamed)[:CHANNELS_IN_A_REASON]
        ]
        why = "; ".join(reasons) + _more(len(blamed), ";")
        stuck = next(iter(blamed.values())).cause is Cause.STUCK
        peak = max(evidence.peak for evidence in blamed.values())
        return self._finding(blamed, "stuck" if stuck else "unusual", peak, why)

    def _partner(self, channel: int, blamed: Container[int]) -> str | None:
        """One that alarms too is the likeliest to have left the relation."""
        partners = sorted(self._partners.get(channel, ()), key=lambda c: c not in blamed)
        return self._channels[partners[0]] if partners else None

    def _outage(self, by_channel: Mapping[int, Evidence]) -> Finding:
        blamed = dict(sorted(by_channel.items(), key=lambda item: (-item[1].rows, item[0])))
        names = ", ".join(self._channels[c] for c in list(blamed)[:CHANNELS_IN_A_REASON])
        rows = max(evidence.rows for evidence in blamed.values())
        why = f"{names}{_more(len(blamed), '')}: no data for {rows:,} row{'s' * (rows > 1)}"
        return self._finding(blamed, "no_data", math.nan, why)

    def _finding(
        self, blamed: Mapping[int, Evidence], kind: IncidentKind, peak: float, why: str
    ) -> Finding:
        first, start = min(evidence.first for evidence in blamed.values())
        last, end = max(evidence.last for evidence in blamed.values())
        incident = SeriesIncident(
            task=self._task,
            kind=kind,
            peak=peak,
            reason=why,
            start_row=min(evidence.start_row for evidence in blamed.values()),
            stop_row=max(evidence.stop_row for evidence in blamed.values()),
            channels=tuple(self._channels[c] for c in blamed),
            start=start,
            end=end,
        )
        return Finding(incident, slice(first, last + 1))


def _more(channels: int, separator: str) -> str:
    unnamed = channels - CHANNELS_IN_A_REASON
    return f"{separator} and {unnamed:,} more" if unnamed > 0 else ""
