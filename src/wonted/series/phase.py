"""Where each row lies in the week or in a machine's cycle, and what is usual there."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError
from wonted.series.channels import Channels, Kind, Signals

DAY, WEEK = 86_400 * 10**9, 7
MOST_SLOTS = 1440
# A lesson is held out in this many contiguous parts.
FOLDS = 5
# A profile, or a finer one, is used where it leaves this share of the held-out variance or less.
GAIN = 0.75
# No slot's variance counts as less than this share of the mean over slots.
LEAST_VARIANCE = 0.25
# A numbered cycle is stretched to the taught profile if its length is within this factor of theirs.
STRETCH = 1.25
UNKNOWN = -1


@dataclass(frozen=True)
class Phase:
    """Gives each row a slot: of the cycle if there is one, and otherwise of the week."""

    slots: Ints
    """One number: how many there are in a day or a cycle. 0 where the lesson shows no phase."""
    template: Floats
    """[channels, slots]: the usual cycle, by which others are aligned. Empty for the week."""
    lengths: Ints
    """The shortest and the longest taught cycle, where a column numbers them."""

    @classmethod
    def of(cls, channels: Channels, signals: Signals, cycle: int | None) -> Self:
        none = cls(np.array(0), np.empty((0, 0), np.float32), np.empty(0, int))
        if (channels.kind == Kind.CYCLE).any():
            lengths = np.diff(_cycles(channels, signals)).ravel()
            lengths = lengths[1:-1] if len(lengths) > FOLDS else lengths
            cycle = int(np.median(lengths))
            none = replace(none, lengths=np.array([lengths.min(), lengths.max()]))
        if cycle is None:
            days = 0 if signals.clock is None else len(np.unique(signals.clock // DAY))
            slots = np.clip(round(DAY / (float(channels.step) or DAY)), 1, MOST_SLOTS)
            return replace(none, slots=np.array(slots)) if days >= WEEK else none

        age = signals.age
        if cycle < 2 or (age >= 0).sum() < FOLDS * cycle:
            raise WontedError(
                f"The lesson has {(age >= 0).sum():,} rows in cycles of {cycle:,}. It needs"
                f" {FOLDS} cycles of 2 rows or more: check --cycle, or give a longer lesson."
            )
        # Stretches may begin anywhere in a cycle, so the longest gives a first template.
        start, stop = signals.stretches[np.diff(signals.stretches).argmax()]
        slots = np.full(len(age), UNKNOWN)
        slots[start:stop] = age[start:stop] % cycle
        phase = replace(none, slots=np.array(cycle), template=np.zeros((len(channels.kind), cycle)))
        for aligned in (len(none.lengths) > 0, True):
            slots = phase(channels, signals, 0) if aligned else slots
            sums, counts = _by_slot(_shape(channels, signals), slots >= 0, slots, cycle)
            phase = replace(phase, template=sums / np.maximum(counts, 1))
        return phase

    @property
    def cyclic(self) -> bool:
        return self.template.size > 0

    @property
    def reach(self) -> int:
        """The rows either side that a row's slot depends on."""
        return int(2 * max([self.slots, *self.lengths])) + 1 if self.cyclic else 0

    def __call__(self, channels: Channels, signals: Signals, first_row: int) -> Ints:
        """Each row's slot, or UNKNOWN. Rows are numbered from `first_row`."""
        if len(self.lengths):
            return self._numbered(channels, signals)
        if self.cyclic:
            return self._aligned(channels, signals, first_row)
        if signals.clock is None or not self.slots:
            return np.full(signals.signal.shape[1], UNKNOWN)
        day, time = np.divmod(signals.clock, DAY)
        return day % WEEK * self.slots + (time / DAY * self.slots + 1e-6).astype(int) % self.slots

    def _aligned(self, channels: Channels, signals: Signals, first_row: int) -> Ints:
        """Each block of one cycle's rows takes the offset that fits it and its neighbours best."""
        period, slots = int(self.slots), np.full(len(signals.age), UNKNOWN)
        # By least squares: (x − t)² is least where x·t − t² / 2 is greatest, over the known cells.
        shape = np.concatenate([_shape(channels, signals), signals.known])
        template = np.fft.rfft(np.concatenate([self.template, -np.square(self.template) / 2]))
        for start, stop in signals.stretches.tolist():
            lead = (first_row + start) % period
            rows = np.arange(lead, lead + stop - start)
            padding = (0, 0), (lead, -(rows[-1] + 1) % period)
            blocks = np.pad(shape[:, start:stop], padding).reshape(len(shape), -1, period)
            spectra = np.einsum("cbf,cf->bf", np.fft.rfft(blocks).conj(), template)
            fits = np.pad(np.fft.irfft(spectra, period), ((1, 1), (0, 0)))
            offsets = (fits[:-2] + fits[1:-1] + fits[2:]).round(3).argmax(axis=1)
            slots[start:stop] = (rows + offsets[rows // period]) % period
        return slots

    def _numbered(self, channels: Channels, signals: Signals) -> Ints:
        shape, period = _shape(channels, signals), int(self.slots)
        shortest, longest = int(self.lengths[0] / STRETCH), int(self.lengths[1] * STRETCH)
        slots = np.full(shape.shape[1], UNKNOWN)
        firsts, lasts = (set(ends) for ends in signals.stretches.T.tolist())
        for start, stop in _cycles(channels, signals).tolist():
            rows, length = np.arange(stop - start), stop - start
            cut = start in firsts or stop in lasts
            if cut and length < longest and self.template.any():  # its full length is not known
                full = np.arange(max(length, shortest, 1), longest + 1)[:, None]
                ways = [rows * period // full] * (stop in lasts)
                ways += [(rows + full - length) * period // full] * (start in firsts)
                if start in firsts and stop in lasts and length < period:  # it may lie anywhere
                    ways.append(rows + np.arange(period - length)[:, None])
                slots[start:stop] = min(
                    np.concatenate(ways),
                    key=lambda way: np.square(shape[:, start:stop] - self.template[:, way]).sum(),
                )
            else:
                full_length = np.clip(length, shortest, longest)
                slots[start:stop] = np.minimum(rows * period // full_length, period - 1)
        return slots


@dataclass(frozen=True)
class Profile:
    """What is usual in each slot, for the channels whose phase tells something."""

    columns: Ints
    mean: Floats
    deviation: Floats
    """[columns, slots + 1]: the second is relative to its usual size. The last is for UNKNOWN."""
    weekly: Bools
    """Whether days of the week differ."""

    @classmethod
    def fit(
        cls,
        residuals: Floats,
        known: Bools,
        channels: list[int],
        slots: Ints,
        folds: Ints,
        phase: Phase,
    ) -> tuple[Self, Floats]:
        """A profile of some `channels`, and their residuals from it with each fold held out."""
        period, held_out = int(phase.slots), residuals.copy()
        columns, means, deviations, weekly = [], [], [], []
        for c in channels if period else ():
            seen = known[c] & (slots >= 0)
            values, best = residuals[c, seen], None
            least = GAIN * np.square(values).sum()
            ways = [np.arange(period)] if phase.cyclic else _weeks(values, slots[seen], period)
            for number, shared in enumerate(ways):
                own = shared[slots[seen]]
                tables = _tables(values, own, folds[seen], len(shared))
                errors = values - tables[0][folds[seen], own]
                if (error := np.square(errors).sum()) < least:
                    least, best = GAIN * error, (number, shared, own, errors, tables)
            if best is not None:
                number, shared, own, errors, (mean, deviation) = best
                held_out[c, seen] = errors / deviation[folds[seen], own]
                unknown = np.sqrt(np.square(values).sum() / max(least / GAIN, 1e-12))
                columns.append(c)
                means.append(np.append(mean[-1, shared], 0))
                deviations.append(np.append(deviation[-1, shared], unknown))
                weekly.append(number > 0)
        mean, deviation = (np.array(x, np.float32, ndmin=2) for x in (means, deviations))
        return cls(np.array(columns, int), mean, deviation, np.array(weekly, bool)), held_out


def _weeks(values: Floats, slots: Ints, period: int) -> list[Ints]:
    """Ways for the week's slots to share a value: all days alike, two kinds of day, or seven."""
    sums, counts = _by_slot(values[None], np.ones(len(values), bool), slots, WEEK * period)
    days = (sums / np.maximum(counts, 1)).reshape(WEEK, period)
    apart = np.square(days[:, None] - days).sum(axis=2)
    one, other = np.unravel_index(apart.argmax(), apart.shape)
    kinds = np.zeros(WEEK, int), (apart[one] > apart[other]).astype(int), np.arange(WEEK)
    return [(kind[:, None] * period + np.arange(period)).ravel() for kind in kinds]


def _tables(values: Floats, slots: Ints, folds: Ints, size: int) -> tuple[Floats, Floats]:
    """Means and relative deviations [FOLDS + 1, size]: without each fold, then with all."""
    counts, sums, squares = (
        np.bincount(folds * size + slots, values**power, (FOLDS + 1) * size).reshape(-1, size)
        for power in range(3)
    )
    counts, sums, squares = (table.sum(axis=0) - table for table in (counts, sums, squares))
    mean = sums / np.maximum(counts, 1)
    variance = (squares - sums * mean) / np.maximum(counts - 1, 1)
    usual = max(np.average(variance[-1], weights=counts[-1] + 1e-9), 1e-6 * values.var(), 1e-12)
    variance = np.where(counts > 1, variance, np.where(counts, usual, np.square(values).mean()))
    # Few values make a slot's variance, and a shift may start a little early or late.
    variance = np.mean([np.roll(variance, shift, axis=1) for shift in range(-2, 3)], axis=0)
    return mean, np.sqrt(np.maximum(variance / usual, 0) + LEAST_VARIANCE)


def _by_slot(values: Floats, seen: Bools, slots: Ints, size: int) -> tuple[Floats, Ints]:
    sums = np.array([np.bincount(slots[seen], row[seen], size) for row in values], np.float64)
    return sums, np.bincount(slots[seen], minlength=size)


def _shape(channels: Channels, signals: Signals) -> Floats:
    """What cycles are aligned by. A gross fault is clipped, so that it cannot shift the phase."""
    return channels.within_range(signals.signal) * (signals.known & channels.judged[:, None])


def _cycles(channels: Channels, signals: Signals) -> Ints:
    """The half-open rows of each cycle that a column numbers."""
    [column] = np.flatnonzero(channels.kind == Kind.CYCLE)
    [rows] = (~np.isnan(signals.values[column])).nonzero()
    changes = rows[1:][np.diff(signals.values[column, rows]) != 0]
    inside = signals.age >= 0
    edges = np.union1d(changes, signals.stretches).tolist()
    return np.array([span for span in pairwise(edges) if inside[span[0]]], int).reshape(-1, 2)
