"""The only place that joins alarms in time, the same whether rows come at once or a few at a time.

A channel's neighbouring alarms make a burst, and bursts that run together make an incident.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.incident import IncidentKind, SeriesIncident
from wonted.phrases import counted
from wonted.result import Finding
from wonted.series.baseline import Baseline
from wonted.series.model import Scored
from wonted.series.reasons import Observation, departure, reason, signature
from wonted.series.statistics import Cause

# A burst ends after this many judged rows without an alarm. Gaps and holes do not count, so a
# fault that is seen on both sides of one is one fault.
QUIET_ROWS = 64
# A row that scores this much counts for a fraction of one, so that a score which hovers about the
# threshold makes one incident and not many.
NEAR, NEAR_ROWS_PER_QUIET = 0.5, 4
# A burst joins an incident that alarmed within this many rows, unless that began long before:
# one lasting fault must not swallow every later one.
JOINING_ROWS, CHRONIC_ROWS = 16, 512
CHANNELS_IN_A_REASON = 3
# The least cosine between the signatures of an incident and of a known fault that it is like.
ALIKE = 0.6
KINDS: dict[Cause, IncidentKind] = {Cause.STUCK: "stuck", Cause.LIMIT: "limit"}


@dataclass(eq=False)
class Group:
    """The bursts of one incident."""

    start: int
    seen: dict[int, Observation] = field(default_factory=dict)
    ends: dict[int, float] = field(default_factory=dict)
    """By channel: the row at which its last burst ended. Infinite while that goes on."""

    @property
    def end(self) -> float:
        return max(self.ends.values())


class Grouper:
    """Remembers just enough of the rows before to go on where it left off."""

    def __init__(self, rows_seen: int = 0) -> None:
        self.open: list[Group] = []
        self.rows_seen = rows_seen
        self._going: dict[int, tuple[Group, int]] = {}  # with the quiet since its last alarm
        self._newest: Group | None = None
        self._quiet = JOINING_ROWS  # since any channel's

    def feed(self, scores: Floats, observe: Callable[[int, Ints], Observation]) -> list[Group]:
        """Take the next scores [rows, channels], and return the groups that they end.

        `observe` is given a channel and the rows among these at which it alarms.
        """
        going, self._going, bursts = self._going, {}, []
        alarms, enough = scores >= 1, QUIET_ROWS * NEAR_ROWS_PER_QUIET
        for channel in sorted({*np.flatnonzero(alarms.any(axis=0)).tolist(), *going}):
            column, rows = scores[:, channel], np.flatnonzero(alarms[:, channel])
            clock = np.select([column < NEAR, column < 1], [NEAR_ROWS_PER_QUIET, 1]).cumsum()
            ticks = np.r_[-going[channel][1] if channel in going else -enough, clock[rows]]
            firsts = np.flatnonzero(np.diff(ticks) >= enough)
            lasts = ticks[np.r_[firsts, len(rows)]].tolist()
            for number, (own, last) in enumerate(zip(np.split(rows, firsts), lasts, strict=True)):
                if number or channel in going:
                    end = int(np.searchsorted(clock, last + enough))
                    quiet = int(clock[-1:].sum()) - last if end == len(clock) else None
                    bursts.append((int(own[0]) if number else -1, channel, own, end, quiet))

        clock = (~np.isnan(scores).all(axis=1)).cumsum()
        ticks = np.r_[-self._quiet, clock[alarms.any(axis=1)]]
        for first, channel, rows, end, quiet in sorted(bursts, key=lambda burst: burst[:2]):
            if first < 0:
                group = going[channel][0]
            else:
                pause = clock[first] - ticks[np.searchsorted(ticks, clock[first]) - 1]
                group = self._group_at(self.rows_seen + first, pause)
            group.ends[channel] = self.rows_seen + end if quiet is None else math.inf
            if len(rows):
                seen = observe(channel, rows)
                group.seen[channel] = group.seen[channel] + seen if channel in group.seen else seen
            if quiet is not None:
                self._going[channel] = group, quiet
        self.rows_seen += len(alarms)
        self._quiet = int(clock[-1:].sum() - ticks[-1])
        ended = [group for group in self.open if group.end < math.inf]
        self.open = [group for group in self.open if group.end == math.inf]
        return ended

    def state(self) -> dict[str, Any]:
        """What `restore` takes in order to go on from here: lists, numbers and observations."""
        places = {group: place for place, group in enumerate(self.open)}
        return {
            "rows": (self.rows_seen, self._quiet),
            "open": [(g.start, [*g.seen.items()], [*g.ends.items()]) for g in self.open],
            "going": [
                (c, places[g], quiet) for c, (g, quiet) in self._going.items() if g in places
            ],
            "newest is open": self._newest in places,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.rows_seen, self._quiet = state["rows"]
        self.open = [Group(start, dict(seen), dict(ends)) for start, seen, ends in state["open"]]
        self._going = {c: (self.open[place], quiet) for c, place, quiet in state["going"]}
        self._newest = self.open[-1] if state["newest is open"] else None

    def _group_at(self, row: int, pause: int) -> Group:
        """The group for a burst that begins at `row`, `pause` rows after the last earlier alarm."""
        newest = self._newest
        if newest is None or not (
            newest.start == row
            or (pause <= JOINING_ROWS and row < min(newest.end, newest.start + CHRONIC_ROWS))
        ):
            self._newest = newest = Group(row)
            self.open.append(newest)
        return newest


class Tracker:
    """Follows one task's alarms and outages, from row `first_row` on."""

    def __init__(
        self,
        task: str | None,
        channels: Sequence[str],
        baseline: Baseline,
        limits: Sequence[Any] = (),
        known_faults: Sequence[tuple[str, Any]] = (),
        first_row: int = 0,
    ) -> None:
        self._task, self._channels, self._baseline = task, channels, baseline
        self._limits, self._known_faults = limits, known_faults
        self._alarms, self._outages = Grouper(first_row), Grouper(first_row)

    def __deepcopy__(self, _: object) -> Tracker:
        """A tracker that can be fed without moving this one. What was learned is shared."""
        twin = Tracker(self._task, self._channels, self._baseline, self._limits, self._known_faults)
        twin.restore(self.state())
        return twin

    def feed(self, scored: Scored, last: bool) -> list[Finding]:
        """The incidents that these rows end, in order. The `last` rows end all."""
        observe = partial(Observation.of, scored, self._baseline.channels, self._alarms.rows_seen)
        alarms = self._alarms.feed(scored.channel_scores, observe)
        outages = self._outages.feed(scored.outage.astype(np.float16), observe)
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

    def _findings(self, alarms: Sequence[Group], outages: Sequence[Group]) -> list[Finding]:
        found = [self._alarm(group.seen) for group in alarms]
        found += [self._outage(group.seen) for group in outages]
        return sorted(found, key=lambda finding: finding.rows.start)

    def _alarm(self, by_channel: Mapping[int, Observation]) -> Finding:
        blamed = dict(sorted(by_channel.items(), key=lambda item: (-item[1].blame, item[0])))
        names = self._channels
        reasons = [
            f"{names[c]}: {reason(c, blamed, self._baseline, names, self._limits)}"
            for c in list(blamed)[:CHANNELS_IN_A_REASON]
        ]
        why = "; ".join(reasons) + _more(len(blamed), ";")
        like = self._like(blamed)
        return self._finding(
            blamed,
            kind=KINDS.get(next(iter(blamed.values())).cause, "unusual"),
            peak=max(seen.peak for seen in blamed.values()),
            reason=why if like is None else f"{why}; like {like}",
            departure=max(
                departure(seen, self._baseline.channels, c) for c, seen in blamed.items()
            ),
        )

    def _like(self, blamed: Mapping[int, Observation]) -> str | None:
        """The known fault that an incident is most like, if any is near."""
        if not self._known_faults:
            return None
        own = signature(blamed, len(self._channels))
        cosine, name = max((float(own @ other), name) for name, other in self._known_faults)
        return name if cosine >= ALIKE else None

    def _outage(self, by_channel: Mapping[int, Observation]) -> Finding:
        blamed = dict(sorted(by_channel.items(), key=lambda item: (-item[1].rows, item[0])))
        names = ", ".join(self._channels[c] for c in list(blamed)[:CHANNELS_IN_A_REASON])
        rows = counted(max(seen.rows for seen in blamed.values()), "row")
        why = f"{names}{_more(len(blamed), '')}: no data for {rows}"
        return self._finding(blamed, kind="no_data", peak=math.nan, reason=why)

    def _finding(self, blamed: Mapping[int, Observation], **verdict: Any) -> Finding:
        first, start = min(seen.first for seen in blamed.values())
        last, end = max(seen.last for seen in blamed.values())
        incident = SeriesIncident(
            task=self._task,
            start_row=min(seen.start_row for seen in blamed.values()),
            stop_row=max(seen.stop_row for seen in blamed.values()),
            channels=tuple(self._channels[c] for c in blamed),
            start=start,
            end=end,
            **verdict,
        )
        return Finding(incident, slice(first, last + 1))


def _more(channels: int, separator: str) -> str:
    unnamed = channels - CHANNELS_IN_A_REASON
    return f"{separator} and {unnamed:,} more" if unnamed > 0 else ""
