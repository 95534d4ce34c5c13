"""Meta-training tasks for series: a healthy channel's windows, with and without a fault."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from wonted.arrays import Floats, Ints
from wonted.methods.arcade.sequences import too_few
from wonted.methods.arcade.training import Schedule

WINDOW = 32
GENERATED_ROWS = 2048
HARMONICS = 8
# The shortest and the longest lesson of a task, in windows' lengths.
LESSON_WINDOWS = (3, 64)
# In the channel's standard deviations. Scaling by a flat lesson would make other windows huge.
LEAST_DEVIATION = 0.1
# A lesson has many windows, so a task gets more than the paper's ten.
MACHINE_SCHEDULE = Schedule(
    tasks=5, shots=40, meta_rate=3e-3, validate_every=500, validation_sequences=50
)


@dataclass(frozen=True)
class Machines:
    """Each task is one of `channels`, which have mean 0 and standard deviation 1.

    Its support comes from one stretch, which centres and scales it as a lesson would. Its queries
    come from anywhere, so a network learns how a healthy machine strays from a short lesson.
    No window is taken across a NaN, which can so stand for a gap.
    """

    channels: Sequence[Floats]
    window: int = WINDOW

    @cached_property
    def starts(self) -> list[Ints]:
        """For each channel, where its whole windows start."""
        missing = (np.cumsum(np.append(0, np.isnan(channel))) for channel in self.channels)
        return [np.flatnonzero(m[self.window :] == m[: -self.window]) for m in missing]

    def draw(self, rng: Generator, tasks: int, normal: int, anomalous: int) -> Floats:
        if len(self.channels) < tasks:
            raise too_few(tasks, tasks, len(self.channels), "channels")
        windows = np.empty((tasks, normal + anomalous, self.window), np.float32)
        for task, index in enumerate(rng.choice(len(self.channels), tasks, replace=False)):
            starts, shots = self.starts[index], normal - anomalous
            count = min(int(_log_uniform(rng, *LESSON_WINDOWS) * self.window), len(starts))
            lesson = starts[rng.integers(len(starts) - count + 1) :][:count]
            drawn = np.r_[rng.choice(lesson, shots), rng.choice(starts, 2 * anomalous)]
            windows[task] = self.channels[index][drawn[:, None] + np.arange(self.window)]
        healthy = windows[:, normal:].reshape(-1, self.window)
        windows[:, normal:] = with_faults(healthy, rng).reshape(tasks, anomalous, -1)
        taught = windows[:, : normal - anomalous]
        deviation = taught.std((1, 2), keepdims=True).clip(min=LEAST_DEVIATION)
        return (windows - taught.mean((1, 2), keepdims=True)) / deviation


def generate_channels(count: int, seed: int) -> list[Floats]:
    """Healthy channels of many kinds: cycles, pulses, states, wander and noise, and their sums."""
    rng = np.random.default_rng(seed)
    return [_channel(rng).astype(np.float32) for _ in range(count)]


def with_faults(windows: Floats, rng: Generator) -> Floats:
    """Windows [windows, rows], each with one fault over a stretch of its rows."""
    count, rows = windows.shape
    size = _log_uniform(rng, 1, 5, (count, 1)) * rng.choice([-1, 1], (count, 1))
    length = rng.integers(rows // 4, rows + 1, (count, 1))
    start = rng.integers(rows - length + 1)
    since = np.arange(rows) - start
    level, held = windows.mean(1, keepdims=True), np.take_along_axis(windows, start, 1)
    # Played forwards and then backwards, a window can run fast without a jump at its end.
    there_and_back = np.concatenate([windows, windows[:, ::-1]], 1)
    hurried = (start + since * rng.integers(2, 5, (count, 1))) % (2 * rows)
    faults = {
        "step": windows + 1.5 * size,
        "drift": windows + 2.5 * size * since / length,
        "spike": windows + 3 * size * (since < rng.integers(1, 4, (count, 1))),
        "noise": windows + 0.7 * size * rng.standard_normal(windows.shape),
        "ringing": windows + size * np.sin(since * rng.uniform(0.3, 3, (count, 1))),
        "louder": level + (windows - level) * (1.5 + abs(size)),
        "frozen": np.broadcast_to(held, windows.shape),
        "faster": np.take_along_axis(there_and_back, hurried, 1),
    }
    faulty = np.choose(rng.integers(len(faults), size=(count, 1)), list(faults.values()))
    faulty = np.where((since >= 0) & (since < length), faulty, windows)
    # Freezing or hurrying a flat stretch leaves it healthy, so such a window gets a step instead.
    unseen = abs(faulty - windows).max(1, keepdims=True) < 0.5
    return np.where(unseen & (since >= 0), faults["step"], faulty)


def _channel(rng: Generator) -> Floats:
    main, *extras = rng.choice(len(_PARTS), rng.integers(1, 3), p=_SHARES)
    values = _standardised(_PARTS[main](rng))
    for extra in extras:
        values += _log_uniform(rng, 0.1, 0.8) * _standardised(_PARTS[extra](rng))
    values += _log_uniform(rng, 0.005, 0.4) * rng.standard_normal(GENERATED_ROWS)
    if rng.random() < 0.15:  # a coarse sensor
        values = np.round(values * _log_uniform(rng, 1.5, 10))
    return _standardised(values)


def _phase(rng: Generator) -> Floats:
    """Turns of a cycle whose speed wavers a little."""
    speed = 1 + _log_uniform(rng, 0.002, 0.08) * _standardised(_wander(rng))
    return np.cumsum(speed) / _log_uniform(rng, 5, 200)


def _cycle(rng: Generator) -> Floats:
    orders = np.arange(1, HARMONICS + 1)
    strengths = rng.standard_normal(HARMONICS) / orders ** rng.uniform(0.5, 4)
    return np.sin(2 * np.pi * (_phase(rng)[:, None] * orders + rng.random(HARMONICS))) @ strengths


def _pulses(rng: Generator) -> Floats:
    offsets = (_phase(rng)[:, None] + rng.random(3)) % 1 - 0.5
    return np.exp(-((offsets / _log_uniform(rng, 0.02, 0.15, 3)) ** 2)) @ rng.standard_normal(3)


def _ramps(rng: Generator) -> Floats:
    """A sawtooth or a square wave."""
    turn = _phase(rng) % 1
    return float(rng.choice([-1, 1])) * (
        turn if rng.random() < 0.5 else turn < rng.uniform(0.15, 0.5)
    )


def _states(rng: Generator) -> Floats:
    changes = np.cumsum(rng.random(GENERATED_ROWS) < _log_uniform(rng, 0.01, 0.2))
    levels = rng.standard_normal(rng.integers(2, 5))
    return rng.choice(levels, changes[-1] + 1)[changes]


def _wander(rng: Generator) -> Floats:
    return _coloured(rng, 0, _log_uniform(rng, 0.002, 0.03), rng.uniform(1, 2))


def _noise(rng: Generator) -> Floats:
    """From a narrow resonance to white noise, sometimes skewed as counts and loads are."""
    centre = _log_uniform(rng, 0.01, 0.4)
    values = _standardised(_coloured(rng, centre, _log_uniform(rng, 0.003, 1), 2))
    return np.exp(rng.uniform(0.2, 0.8) * values) if rng.random() < 0.3 else values


def _coloured(rng: Generator, centre: Floats | float, breadth: Floats, slope: float) -> Floats:
    gain = 1 / (1 + (abs(np.fft.rfftfreq(GENERATED_ROWS) - centre) / breadth) ** slope)
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(GENERATED_ROWS)) * gain)


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1)


def _log_uniform(
    rng: Generator, low: float, high: float, shape: int | tuple[int, ...] = ()
) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))


_PARTS: tuple[Callable[[Generator], Floats], ...]
_PARTS = (_cycle, _pulses, _ramps, _states, _wander, _noise)
_SHARES = (0.3, 0.15, 0.1, 0.1, 0.15, 0.2)
