"""The peer: a multivariate control chart on the residuals of each channel given the others."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from wonted.arrays import Bools, Floats

SPANS, WINDOWS = (8, 64), (1, 4, 16, 64)
ROWS_PER_CHANNEL, RIDGE, FOLDS = 30, 0.01, 5
FLOOR, TAIL, CAP = 0.017, 1e-4, 3


class ControlChart:
    def __init__(self, lesson: Sequence[pd.DataFrame]) -> None:
        rows = pd.concat(lesson).select_dtypes("number")
        rows = rows.loc[:, rows.nunique() > min(2, rows.nunique().max() - 1)]
        self._mean, self._deviation = rows.mean(), rows.std().replace(0, 1)
        self._spans = SPANS if len(rows) >= ROWS_PER_CHANNEL * rows.shape[1] else ()
        features = np.concatenate([self._features(frame) for frame in lesson])
        self._model = self._regressions(features)

        held_out = np.empty((len(features), rows.shape[1]))
        for fold in np.array_split(np.arange(len(features)), FOLDS):
            centre, weights = self._regressions(np.delete(features, fold, axis=0))
            held_out[fold] = (features[fold] - centre) @ weights
        pieces = np.split(held_out, np.cumsum([len(frame) for frame in lesson])[:-1])
        means = np.concatenate([_means(piece) for piece in pieces], axis=1)
        unit = np.sqrt(np.square(means).mean(axis=1, keepdims=True)) + FLOOR
        pooled = np.sqrt(np.square(means / unit).mean(axis=2))
        median, tail, top = np.quantile(pooled, [0.5, 0.98, 1], axis=1)[..., None]
        self._limit = median + np.maximum(3 * (tail - median), 1.1 * (top - median))
        independent = [max(len(x) / _autocorrelation_time(x), 1.5) for x in held_out.T]
        self._unit = unit * stats.t.isf(TAIL, independent) / stats.norm.isf(TAIL)

    def alarms(self, frame: pd.DataFrame) -> Bools:
        centre, weights = self._model
        sizes = np.abs(_means((self._features(frame) - centre) @ weights)) / self._unit
        pooled = np.sqrt(np.square(np.minimum(sizes, CAP * self._limit[..., None])).mean(axis=2))
        return (pooled >= self._limit).any(axis=0)

    def _features(self, frame: pd.DataFrame) -> Floats:
        scaled = ((frame[self._mean.index] - self._mean) / self._deviation).ffill().fillna(0)
        return np.hstack([scaled, *(scaled.ewm(span=span).mean() for span in self._spans)])

    def _regressions(self, features: Floats) -> tuple[Floats, Floats]:
        """The centre, and weights that give each channel less its prediction from the others."""
        covariance = np.atleast_2d(np.cov(features.T))
        precision = np.linalg.inv(covariance + RIDGE * np.eye(len(covariance)))
        blocks = np.arange(len(covariance)).reshape(-1, len(self._mean)).T
        rows = [np.linalg.solve(precision[np.ix_(b, b)], precision[b])[0] for b in blocks]
        return features.mean(axis=0), np.transpose(rows)


def _means(residuals: Floats) -> Floats:
    """[WINDOWS, rows, channels]: trailing means, with zeros before the first row."""
    frame = pd.DataFrame(residuals)
    return np.array([frame.rolling(rows, min_periods=1).sum() / rows for rows in WINDOWS])


def _autocorrelation_time(values: Floats) -> float:
    """Summed up to the first lag at which the autocorrelation is no longer positive."""
    power = np.abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    covariance = np.fft.irfft(power)[: len(values)]
    correlation = covariance / max(covariance[0], 1e-30)
    return max(2 * correlation[: np.argmax(correlation <= 0)].sum() - 1, 1)
