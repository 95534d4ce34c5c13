"""What a channel showed where it alarmed, and why that is not normal, in plain words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.reading.stops import Condition
from wonted.series.baseline import Baseline
from wonted.series.channels import Channels, Kind
from wonted.series.expected import BAND
from wonted.series.model import Scored
from wonted.series.statistics import Cause

# In standard deviations: how far past the taught range is worth saying, and how far off the mean.
BEYOND, OFF_CENTRE = 0.25, 1.0
# How many times rougher or smoother than taught is worth saying.
ROUGHER = 1.5
PARTNERS_NAMED = 2


@dataclass(frozen=True)
class Observation:
    """One channel in the rows where it alarmed, in sums that can be added to as more rows come."""

    first: tuple[int, datetime | None]
    last: tuple[int, datetime | None]
    """Rows in time order, counted from the first that was checked, with their times."""
    start_row: int
    stop_row: int
    """Rows of the input."""
    peak: float
    low: float
    high: float
    """The least and the greatest of its levels, in its own units."""
    at_peak: tuple[float, float, float]
    """Its level, the expected one and the deviation, in the row that lies furthest from that."""
    frozen: float
    """The value at which it was stuck."""
    causes: Ints
    """How many rows each cause accounts for."""
    sums: Floats
    """Of its blame, its signal, its squared steps, and the signs of its residuals."""

    @classmethod
    def of(cls, scored: Scored, channels: Channels, rows_before: int, c: int, rows: Ints) -> Self:
        series, first, last = scored.series, int(rows[0]), int(rows[-1])
        scores, causes, signal, steps, expected, deviation = (
            array[rows, c].astype(np.float64) for array in scored.cells
        )
        levels = series.values[rows, c]
        if channels.total[c] or channels.kind[c] == Kind.ANGLE:
            levels = channels.level(signal, c)
        residuals = (signal - expected) / (deviation + 1e-6)
        worst = int(np.abs(residuals).argmax())
        # A broken rule scores just 1, and has its share of the blame too.
        sums = np.log(scores) + 0.01, signal, np.square(steps), np.tanh(residuals / BAND)
        return cls(
            first=(rows_before + first, series.time_at(first)),
            last=(rows_before + last, series.time_at(last)),
            start_row=int(series.positions[rows].min()),
            stop_row=int(series.positions[rows].max()) + 1,
            peak=float(scores.max()),
            low=float(levels.min()),
            high=float(levels.max()),
            at_peak=(
                float(levels[worst]),
                float(channels.level(expected[worst], c)),
                float(deviation[worst] * channels.scale[c]),
            ),
            frozen=float(series.values[rows[causes == Cause.STUCK], c].max(initial=-np.inf)),
            causes=np.bincount(causes.astype(int), minlength=len(Cause)),
            sums=np.sum(sums, axis=1),
        )

    def __add__(self, later: Observation) -> Observation:
        return Observation(
            self.first,
            later.last,
            min(self.start_row, later.start_row),
            max(self.stop_row, later.stop_row),
            max(self.peak, later.peak),
            min(self.low, later.low),
            max(self.high, later.high),
            max(self.at_peak, later.at_peak, key=lambda x: abs(x[0] - x[1]) / (x[2] or 1)),
            max(self.frozen, later.frozen),
            self.causes + later.causes,
            self.sums + later.sums,
        )

    @property
    def rows(self) -> int:
        return int(self.causes.sum())

    @property
    def blame(self) -> float:
        """How far, and for how long, it lay over its limits."""
        return float(self.sums[0])

    @property
    def cause(self) -> Cause:
        """The user's limit if it was ever passed, and otherwise the commonest."""
        counts = self.causes.tolist()
        return Cause.LIMIT if counts[Cause.LIMIT] else Cause(counts.index(max(counts)))


def departure(seen: Observation, channels: Channels, c: int) -> float:
    """How many taught ranges it lay outside the taught range. A broken rule counts as a half."""
    outside = max(seen.high - channels.high[c], channels.low[c] - seen.low, 0)
    if channels.kind[c] == Kind.CONSTANT:  # it has no range, so its own size serves
        return float(max(min(outside / abs(channels.centre[c] or outside or 1), 1e9), 0.5))
    broken = 0.5 if seen.cause >= Cause.NEW_VALUE else 0
    return float(max(min(outside / (channels.high[c] - channels.low[c] or np.inf), 1e9), broken))


def signature(blamed: Mapping[int, Observation], channels: int) -> Floats:
    """Which channels alarmed, in which direction and how, as a vector of length 1."""
    traits = np.zeros((channels, 3))
    for c, seen in blamed.items():
        # That it alarmed counts half as much as its direction, so that opposites are unlike.
        how = 0.5, seen.sums[3] / seen.rows, seen.causes[Cause.STUCK] / seen.rows
        traits[c] = seen.blame * np.array(how)
    return traits.ravel() / max(float(np.linalg.norm(traits)), 1e-9)


def reason(
    c: int,
    blamed: Mapping[int, Observation],
    baseline: Baseline,
    names: Sequence[str],
    limits: Sequence[Condition],
) -> str:
    """Why channel `c`, one of those `blamed` in an incident, alarmed."""
    seen, channels = blamed[c], baseline.channels
    if seen.cause is Cause.LIMIT:
        return _past_limit(
            seen, [limit for limit in limits if limit.column == names[c]], channels, c
        )
    if seen.cause is Cause.STUCK:
        return (
            f"stuck at {figures(seen.frozen, channels.scale[c])}, though it kept moving when taught"
        )
    if seen.cause is Cause.OVERDUE:
        return f"a pulse is overdue: when taught, none took over {baseline.rules.pause[c]:,} rows"
    outside, conditions = _outside(seen, channels, c), _conditions(c, blamed, baseline, names)
    level, expected, deviation = seen.at_peak
    if conditions and channels.kind[c] == Kind.SWITCH and not channels.total[c]:
        usual = min(channels.low[c], channels.high[c], key=lambda state: abs(state - expected))
        if level != usual:
            return f"{level:,.6g}, expected {usual:,.6g} for {conditions}"
    elif conditions and abs(level - expected) > BAND * deviation:
        unit = BAND * deviation or channels.scale[c]
        got, wanted = (
            figures(level, unit),
            f"{figures(expected, unit)} ± {figures(unit, 10 * unit)}",
        )
        got = f"rises {got} a row" if channels.total[c] else got
        return f"{got}, expected {wanted} for {conditions}"
    return outside or _inside(seen, baseline, c)


def figures(value: float, deviation: float) -> str:
    """A value with as many digits as it takes to show a change of `deviation`, and two at least."""
    if abs(value) < 1e-6 * deviation:  # what rounding leaves of a zero
        return "0"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(deviation)) + 1
    return f"{float(f'{value:.{min(max(digits, 2), 15)}g}'):,.15g}"


def _conditions(
    c: int, blamed: Mapping[int, Observation], baseline: Baseline, names: Sequence[str]
) -> str | None:
    """What the channel's expected value came from, if it is more than its mean."""
    expectation, seen = baseline.expectation, blamed[c]
    by_level = seen.causes[Cause.LEVEL] + seen.causes[Cause.RANGE]
    related = bool(expectation.related[c] and seen.causes[Cause.RELATION] >= by_level)
    # A partner that alarms too is the likeliest to have left the relation.
    partners = sorted(expectation.partners(c, related), key=lambda other: other not in blamed)
    conditions = [names[other] for other in partners[:PARTNERS_NAMED]]
    profile = (expectation.relation if related else expectation.level).profile
    if c in profile.columns:
        weekly = profile.weekly[profile.columns.tolist().index(c)]
        calendar = "time of day and day of the week" if weekly else "time of day"
        conditions.append("point in the cycle" if baseline.phase.cyclic else calendar)
    return f"this {' and '.join(conditions)}" if conditions else None


def _past_limit(seen: Observation, limits: Sequence[Condition], channels: Channels, c: int) -> str:
    low, high = (f"{end:,.6g}" for end in (seen.low, seen.high))
    past = [x for x in limits if x.holds(seen.low) or x.holds(seen.high)] or limits
    tests = " and ".join(f"{limit.sign} {limit.value:,.15g}" for limit in past)
    if channels.total[c] or not past:
        return f"past its limit of {tests}"
    return f"{high if past[0].holds(seen.high) else low}, past its limit of {tests}"


def _outside(seen: Observation, channels: Channels, c: int) -> str | None:
    scale, low, high = (float(array[c]) for array in (channels.scale, channels.low, channels.high))
    over, under, kind = seen.high - high, low - seen.low, channels.kind[c]
    if max(over, under) <= (channels.quantum[c] if kind == Kind.CONSTANT else BEYOND * scale):
        return None
    if kind == Kind.CONSTANT:  # it has no deviation to round by
        scale = float(channels.quantum[c]) if high else max(over, under) / 10

    def shown(level: float) -> str:
        return figures(level % channels.turn[c] if kind == Kind.ANGLE else level, scale)

    furthest = shown(seen.high if over > under else seen.low)
    taught = f"{shown(low)} {'or' if kind == Kind.SWITCH else 'to'} {shown(high)}"
    if kind == Kind.CONSTANT and shown(low) == shown(high):
        taught = f"a constant {shown(low)}"
    if channels.total[c]:
        pace = "rises faster" if over > under else "rises slower"
        pace = "runs backward" if under > over and seen.low < 0 else f"{pace} than taught"
        return f"{pace}, {furthest} a row against {taught}"
    if kind == Kind.ANGLE:
        return f"turned further than taught, {furthest} against {taught}"
    if min(over, under) > max(BEYOND * scale, max(over, under) / 3):
        return f"swings wider than taught, {shown(seen.low)} to {shown(seen.high)} against {taught}"
    return f"{'higher' if over > under else 'lower'} than taught, {furthest} against {taught}"


def _inside(seen: Observation, baseline: Baseline, c: int) -> str:
    channels = baseline.channels
    if seen.cause is Cause.NEW_VALUE:
        return "at a value that it never had when taught"
    _, mean, travel, _ = seen.sums / seen.rows
    rougher = math.sqrt(travel) / max(channels.jitter[c], 1e-9)
    if channels.kind[c] == Kind.SWITCH and not channels.total[c]:
        if 1 / ROUGHER <= rougher**2 <= ROUGHER:
            return "switches in a rhythm that was not taught"
        return f"switches {'more' if rougher > 1 else 'less'} often than taught"
    ends = (seen.low, seen.high)
    ends = tuple(end % channels.turn[c] for end in ends) if channels.turn[c] else ends
    levels = " to ".join(dict.fromkeys(figures(end, channels.scale[c]) for end in ends))
    place = "within" if channels.low[c] <= seen.low and seen.high <= channels.high[c] else "near"
    within = f"{f'rises {levels} a row' if channels.total[c] else levels}, {place} its taught range"
    if seen.cause is Cause.POOLED:
        return f"{within}, but {'high' if seen.sums[3] > 0 else 'low'} while others are off too"
    if rougher > ROUGHER:
        return f"{within}, but changes more abruptly"
    if abs(mean) > OFF_CENTRE and baseline.detail.drift[c] < 0.5:
        return f"{within}, but stays {'high' if mean > 0 else 'low'} in it"
    if rougher < 1 / ROUGHER:
        return f"{within}, but steadier than taught"
    return f"{within}, but in a pattern that was not taught"
