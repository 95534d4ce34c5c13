"""Each channel's expected value, from the context, the other channels and the phase.

There are two, because each hides what the other shows. One comes from the context and the phase
alone, and shows a fault that moves several channels together. The other also takes the other
channels and their recent past, and shows one that leaves the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from wonted.arrays import Bools, Floats, Ints, where
from wonted.series.channels import Channels, Kind, Signals
from wonted.series.moving import mean_where, trailing_mean
from wonted.series.phase import FOLDS, GAIN, Phase, Profile

# The recent past of an input is its mean over so many rows. It is used where the lesson has this
# many rows for each input.
PAST_ROWS = (8, 64)
ROWS_PER_INPUT = 30
RIDGE = 0.01
# The context acts through a line that bends at its quartiles.
BENDS = (0.25, 0.5, 0.75)
# In standard deviations: how far off a missing input may be.
UNKNOWN_INPUT = 3
# Beyond its taught range, an input may act this many times as strongly as within it.
STEEPER = 2
# Rows whose residuals are this many times the usual ones, as in a drop-out, count less in the fit.
OUTLYING = 3
# In standard deviations: the band about an expected value that healthy ones keep within.
BAND = 3
# A channel explains another if it has this share of the greatest weight.
PARTNER = 0.3
# The folds that each fit is made on: all but one, the first two, the last two, and all.
FITTED_ON = np.r_[
    ~np.eye(FOLDS, dtype=bool), np.arange(FOLDS) < [[2]], np.arange(FOLDS) > [[2]], [[True] * FOLDS]
]
# For each fold, the fit that lies furthest from it. A relation must hold there too, with at most
# this many times the variance that it has where it was fitted, once noise is averaged out.
FAR_FITS, STEADY = [FOLDS + 1] * 2 + [FOLDS] * 3, 3


@dataclass(frozen=True, eq=False)
class Residuals:
    """[channels, rows], in the units of the signal."""

    values: Floats
    """What is left of the signal after all that could explain it, at its usual deviation."""
    expected: Floats
    deviation: Floats
    """How far a healthy signal strays from what is expected."""
    uncertainty: Floats
    """How much further it may, for inputs that are missing or were never taught."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the regressions take: [features, rows]."""

    features: Floats
    uncertainty: Floats | None
    """How far off each may be, for being missing, rounded or outside its taught range."""
    given: Bools
    """[features]: whether each is made of the context."""


@dataclass(frozen=True)
class Regression:
    weights: Floats
    """[channels, features]. A channel's are all 0 unless they predict its held-out rows."""
    gains: Floats
    """[channels, channels]: how far each one's expected value moves as another shifts for good."""
    offset: Floats
    profile: Profile
    deviation: Floats
    """Of the held-out residuals."""

    def __call__(self, signals: Signals, inputs: Inputs, slots: Ints) -> Residuals:
        expected = np.repeat(self.offset[:, None], len(slots), axis=1).astype(np.float32)
        uncertainty, relative = signals.rounding, np.ones_like(expected)
        if self.weights.any():
            expected += self.weights @ inputs.features
            uncertainty = uncertainty + _uncertainty(self.weights, inputs)
        if len(columns := self.profile.columns):
            expected[columns] += self.profile.mean[:, slots]
            relative[columns] = self.profile.deviation[:, slots]
        left = beyond(signals.signal - expected, uncertainty) / relative
        return Residuals(left, expected, self.deviation[:, None] * relative, uncertainty)


@dataclass(frozen=True)
class Expectation:
    sources: Ints
    """The channels that serve as inputs, the context first."""
    bends: Floats
    """[BENDS, context channels]."""
    past: Ints
    level: Regression
    relation: Regression
    related: Bools
    """Whether the other channels tell more of a channel than the context and the phase do."""

    @classmethod
    def fit(
        cls, channels: Channels, signals: Signals, phase: Phase, slots: Ints, relate: bool
    ) -> tuple[Self, Floats, Floats]:
        """The model, and what is left of held-out rows by the `level` and by the `relation`.

        Unless it is to `relate` the channels, the two are the same.
        """
        inside = signals.age >= 0
        usable = (signals.known.sum(axis=1) > inside.sum() / 4) & (channels.low < channels.high)
        context = np.flatnonzero(usable & (channels.kind == Kind.CONTEXT))
        measured = np.flatnonzero(usable & channels.judged & channels.patterned)
        sources = np.r_[context, measured] if relate and len(measured) > 1 else context
        bends = np.array([np.quantile(signals.signal[c, signals.known[c]], BENDS) for c in context])
        bends = bends.reshape(-1, len(BENDS)).T
        past = np.array(PAST_ROWS if inside.sum() >= ROWS_PER_INPUT * len(sources) else (), int)
        inputs = _inputs(channels, signals, sources, bends, past)
        owners = _owners(sources, len(context), past)
        complete = inside & signals.known[sources].all(axis=0)
        folds = np.minimum(FOLDS * (inside.cumsum() - inside) // inside.sum(), FOLDS - 1)

        # The minute at which a meter ticks over is chance, but its place in a cycle is not.
        phased = where(~channels.ticks | phase.cyclic)
        profile = partial(Profile.fit, channels=phased, slots=slots, folds=folds, phase=phase)

        def regression(allowed: Bools) -> tuple[Regression, Floats]:
            return _regression(signals, inputs, owners, allowed, complete, folds, profile)

        level, left = regression(inputs.given)
        relation, unexplained = level, left
        if len(sources) > len(context):
            relation, unexplained = regression(np.ones(len(owners), bool))
        related = np.isin(np.arange(len(left)), measured)
        related &= relation.deviation**2 < GAIN * level.deviation**2
        return cls(sources, bends, past, level, relation, related), left, unexplained

    @property
    def reach(self) -> int:
        return int(self.past.max(initial=0)) if len(self.sources) else 0

    def __call__(
        self, channels: Channels, signals: Signals, slots: Ints
    ) -> tuple[Residuals, Residuals]:
        """By the `level` and by the `relation`."""
        needed = self.related.any() or self.level.weights.any()
        sources = self.sources[: len(self.sources) * needed]
        inputs = _inputs(channels, signals, sources, self.bends[:, : len(sources)], self.past)
        level = self.level(signals, inputs, slots)
        return level, self.relation(signals, inputs, slots) if self.related.any() else level

    def partners(self, channel: int, relation: bool) -> list[int]:
        """The channels that count most in a channel's expected value, the strongest first."""
        strength = (self.relation if relation else self.level).gains[channel]
        return [int(c) for c in np.argsort(-strength) if strength[c] > PARTNER * strength.max()]


def _inputs(
    channels: Channels, signals: Signals, sources: Ints, bends: Floats, past: Ints
) -> Inputs:
    """An input is held within its taught range, and what lies beyond becomes uncertainty.

    So the limits widen in weather that was never taught, and one wild channel blames no other.
    """
    signal, known = signals.signal[sources].astype(np.float64), signals.known[sources]
    ends = (channels.scaled(end)[sources, None] for end in (channels.low, channels.high))
    held = np.clip(signal, *ends) * known
    filled = ~signals.present[sources] * (UNKNOWN_INPUT * channels.jitter[sources, None])
    uncertainty = (
        STEEPER * np.abs(signal - held)
        + signals.rounding[sources]
        + np.minimum(filled, UNKNOWN_INPUT)
    )
    uncertainty = np.where(known, uncertainty, UNKNOWN_INPUT)

    def expanded(now: Floats, bent: Floats) -> Floats:
        means = (trailing_mean(now, signals.stretches, rows) for rows in past.tolist())
        return np.concatenate([now, *means, *bent])

    count = bends.shape[1]
    features = expanded(held, np.maximum(held[:count] - bends[..., None], 0))
    uncertainties = (
        expanded(uncertainty, np.tile(uncertainty[:count], (len(bends), 1, 1)))
        if uncertainty.any()
        else None
    )
    return Inputs(
        features, uncertainties, channels.kind[_owners(sources, count, past)] == Kind.CONTEXT
    )


def _owners(sources: Ints, context: int, past: Ints) -> Ints:
    """The channel that each feature is made of."""
    return np.r_[np.tile(sources, 1 + len(past)), np.tile(sources[:context], len(BENDS))]


def _uncertainty(weights: Floats, inputs: Inputs) -> Floats:
    if inputs.uncertainty is None:
        return np.zeros((), np.float32)
    return (np.abs(weights) @ inputs.uncertainty).astype(np.float32)


def beyond(residuals: Floats, uncertainty: Floats) -> Floats:
    """What the uncertainty cannot account for."""
    return residuals - np.clip(residuals, -uncertainty, uncertainty)


def _regression(
    signals: Signals,
    inputs: Inputs,
    owners: Ints,
    allowed: Bools,
    complete: Bools,
    folds: Ints,
    fit_profile: Callable[[Floats, Bools], tuple[Profile, Floats]],
) -> tuple[Regression, Floats]:
    """Each channel on the `allowed` features that are not its own, and its held-out residuals."""
    signal, present = signals.signal.astype(np.float64), signals.present
    weights = np.zeros((len(FITTED_ON), len(signal), len(owners)))

    parts = _fold_rows(folds)
    # Sums over each fold's present cells give any fit's offset, with no pass over its rows.
    counts = np.array([present[:, rows].sum(axis=1) for rows in parts])
    totals = np.array([signal[:, rows].sum(axis=1, where=present[:, rows]) for rows in parts])
    features = inputs.features[: len(owners) * allowed.any()]
    feature_totals = np.array([present[:, rows] @ features[:, rows].T for rows in parts])

    def offset(fit: int) -> Floats:
        own = FITTED_ON[fit]
        explained = (weights[fit, :, : len(features)] * feature_totals[own].sum(axis=0)).sum(axis=1)
        return (totals[own].sum(axis=0) - explained) / np.maximum(counts[own].sum(axis=0), 1)

    def held_out(fits: Sequence[int]) -> tuple[Floats, Floats]:
        """The residuals and their uncertainty, with each fold judged by its own of the `fits`."""
        left, uncertainty = np.zeros((2, *signal.shape))
        for rows, fit in zip(parts, fits, strict=True):
            left[:, rows] = signal[:, rows] - offset(fit)[:, None]
            if weights[fit].any():
                left[:, rows] -= weights[fit] @ features[:, rows]
                if inputs.uncertainty is not None:
                    uncertainty[:, rows] = np.abs(weights[fit]) @ inputs.uncertainty[:, rows]
        return left, uncertainty

    def variance(residuals: Floats) -> Floats:
        return mean_where(np.square(residuals), present & complete)

    left, uncertainty = held_out(range(FOLDS))
    if allowed.any():
        weights[..., allowed] = _robust_ridge(
            signals, inputs.features[allowed], owners[allowed], complete, folds
        )
        near, uncertainties = held_out(range(FOLDS))
        useful = variance(near) < GAIN * variance(left)
        # Cycles of nearly one period seem related for a while, and drift apart.
        if allowed[~inputs.given].any():
            far, fitted = (
                trailing_mean(held_out(fits)[0], signals.stretches, PAST_ROWS[0])
                for fits in (FAR_FITS, [-1] * FOLDS)
            )
            useful &= variance(far) < STEADY * variance(fitted) + RIDGE
        weights[:, ~useful], left[useful], uncertainty[useful] = (
            0,
            near[useful],
            uncertainties[useful],
        )
    sure = present & (uncertainty < 1)
    profile, left = fit_profile(left, sure)
    left = beyond(left, uncertainty)
    deviation = np.sqrt(mean_where(np.square(left), sure)).astype(np.float32)
    gains = np.abs([np.bincount(owners, own, len(signal)) for own in weights[-1]], dtype=np.float32)
    return Regression(weights[-1], gains, offset(-1), profile, deviation), left.astype(np.float32)


def _fold_rows(folds: Ints) -> list[slice]:
    return [slice(*ends) for ends in pairwise(folds.searchsorted(range(FOLDS + 1)))]


def _robust_ridge(
    signals: Signals, features: Floats, owners: Ints, complete: Bools, folds: Ints
) -> Floats:
    """Weights [FITTED_ON, channels, features], with less trust in rows that a first fit misses."""
    targets, present = signals.signal * signals.known, signals.present
    [first] = _ridge(features, targets, owners, complete * 1.0, folds, FITTED_ON[-1:])
    errors = targets - first @ features
    squares = np.square(errors - mean_where(errors, present)[:, None]) * present
    size = (squares / (mean_where(squares, present)[:, None] + RIDGE**2)).mean(axis=0)
    usual = OUTLYING**2 * np.median(size[complete]) if complete.any() else 1
    trust = complete * np.minimum(usual / np.maximum(size, 1e-12), 1)
    return _ridge(features, targets, owners, trust, folds, FITTED_ON)


def _ridge(
    features: Floats, targets: Floats, owners: Ints, trust: Floats, folds: Ints, fitted_on: Bools
) -> Floats:
    """Weights [fits, targets, features], for each fit on some of the folds.

    One inverse covariance gives every target's regression on the features that are not its own.
    """
    rows = np.concatenate([features, targets, np.ones((1, len(trust)))]) * np.sqrt(trust)
    moments = np.array([rows[:, own] @ rows[:, own].T for own in _fold_rows(folds)])
    count, weights = len(features), np.zeros((len(fitted_on), len(targets), len(features)))
    blocks = {target: np.flatnonzero(owners == target) for target in np.unique(owners)}
    for fit, chosen in zip(weights, fitted_on, strict=True):
        sums = np.tensordot(chosen, moments, 1)
        total = max(sums[-1, -1], 1)
        covariance = sums / total - np.outer(sums[-1], sums[-1]) / total**2
        # With few rows for its features, a regression is shrunk further.
        ridge = RIDGE + (count / total) ** 2
        precision = np.linalg.inv(covariance[:count, :count] + ridge * np.eye(count))
        fit[:] = covariance[count:-1, :count] @ precision
        for target, block in blocks.items():
            removed = np.linalg.solve(precision[np.ix_(block, block)], fit[target, block])
            fit[target] -= removed @ precision[block]
            fit[target, block] = 0
    return weights
