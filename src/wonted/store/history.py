"""Each task's channels over time, in bounded space: the older a stretch, the more it is thinned."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wonted.arrays import Floats
from wonted.store import codec
from wonted.store.tables import Store

# A level holds up to twice this many points, and each is 4 times as coarse as the one before. At a
# row a second, the first reaches back 8 minutes or more, and the last 3 months.
LEVEL_POINTS, THINNING, LEVELS = 500, 4, 8
ARRAYS = ("times", "ends", "scores", "lows", "highs")


@dataclass(frozen=True, eq=False)
class Trace:
    """Points in time order. Each stands for one row or for several, and keeps their extremes."""

    channels: tuple[str, ...]
    zoned: bool
    """Whether times are in UTC, and not as the data's clock showed them."""
    times: Floats
    ends: Floats
    """Unix seconds. A point starts at its time, and one that comes after its end follows a gap."""
    scores: Floats
    lows: Floats
    highs: Floats
    """Float32 [points, 2, channels]: the edges of the values, and of the expected band."""

    def __len__(self) -> int:
        return len(self.times)

    @classmethod
    def joined(cls, traces: Sequence[Self]) -> Self:
        """One trace with the last one's channels. Where traces share a time, the later wins."""
        last = traces[-1]
        traces = [trace._with_channels(last.channels) for trace in traces]
        arrays = {name: np.concatenate([vars(x)[name] for x in traces]) for name in ARRAYS}
        whole = cls(last.channels, last.zoned, **arrays)
        order = np.argsort(whole.times, kind="stable")
        times, owner = whole.times[order], np.repeat(range(len(traces)), [*map(len, traces)])[order]
        return whole.take(order[owner == owner[np.searchsorted(times, times, "right") - 1]])

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        arrays = dict(codec.unpack(content))
        channels, zoned = json.loads(arrays.pop("about").tobytes())
        return cls(tuple(channels), zoned, **arrays)

    def pack(self) -> bytes:
        about = np.frombuffer(json.dumps([self.channels, self.zoned]).encode(), np.uint8)
        return codec.pack({"about": about} | {name: vars(self)[name] for name in ARRAYS})

    def take(self, points: object) -> Self:
        return replace(self, **{name: vars(self)[name][points] for name in ARRAYS})

    def thinned(self, points: int) -> Self:
        """Downsampled to about that many points, spread evenly over the time that has rows."""
        if len(self) <= points:
            return self
        covered = np.minimum(np.diff(self.times), (self.ends - self.times)[:-1]).sum()
        buckets = (self.times - self.times[0]) // (covered / points or 1)
        starts = np.flatnonzero(np.diff(buckets, prepend=-1))
        ends, scores, highs = (
            np.fmax.reduceat(each, starts) for each in (self.ends, self.scores, self.highs)
        )
        times, lows = self.times[starts], np.fmin.reduceat(self.lows, starts)
        return replace(self, times=times, ends=ends, scores=scores, lows=lows, highs=highs)

    def _with_channels(self, channels: tuple[str, ...]) -> Self:
        if channels == self.channels:
            return self
        columns = [self.channels.index(c) if c in self.channels else -1 for c in channels]
        lows, highs = (
            np.pad(cells, [(0, 0), (0, 0), (0, 1)], constant_values=np.nan)[..., columns]
            for cells in (self.lows, self.highs)
        )
        return replace(self, channels=channels, lows=lows, highs=highs)


@dataclass(frozen=True)
class History:
    store: Store
    task: str

    def add(self, trace: Trace, level: int = 0) -> None:
        """What overfills a level goes on to the next, thinned. From the last, it is dropped."""
        own, place = "FROM history WHERE task = ? AND level = ?", (self.task, level)
        with self.store.transaction(write=True) as connection:
            (held,) = connection.execute(f"SELECT total(points) {own}", place).fetchone()
            if held + len(trace) > 2 * LEVEL_POINTS:
                chunks = connection.execute(f"SELECT content {own} ORDER BY rowid", place)
                whole = Trace.joined([*(Trace.unpack(content) for (content,) in chunks), trace])
                older, trace = whole.take(np.s_[:-LEVEL_POINTS]), whole.take(np.s_[-LEVEL_POINTS:])
                connection.execute(f"DELETE {own}", place)
                if len(older) and level + 1 < LEVELS:
                    self.add(older.thinned(len(older) // THINNING + 1), level + 1)
            row = *place, len(trace), trace.times[0], trace.times[-1], trace.pack()
            connection.execute("INSERT INTO history VALUES (?, ?, ?, ?, ?, ?)", row)

    def extent(self) -> tuple[float, float] | None:
        """The times of the first point and the last."""
        query = "SELECT min(first), max(last) FROM history WHERE task = ?"
        [(first, last)] = self.store.read(query, self.task)
        return None if first is None else (first, last)

    def between(self, start: float, end: float) -> Trace | None:
        query = "SELECT content FROM history WHERE task = ? AND last >= ? AND first <= ?"
        if not (chunks := self.store.read(f"{query} ORDER BY rowid", self.task, start, end)):
            return None
        whole = Trace.joined([Trace.unpack(content) for (content,) in chunks])
        return whole.take((start <= whole.times) & (whole.times <= end))
