"""Generated machines: each has a healthy stretch to teach, then a later one with known faults."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng

from wonted.arrays import Bools, Floats

FIRST_MONDAY = "2025-03-03"


@dataclass(frozen=True)
class Fault:
    """What went wrong in rows [start, stop) of a machine's `later` table."""

    what: str
    start: int
    stop: int
    channels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Machine:
    """Two tables with a `time` column and the same channels."""

    name: str
    healthy: pd.DataFrame
    later: pd.DataFrame
    faults: tuple[Fault, ...]
    context: tuple[str, ...] = ()
    """The channels that explain the others."""

    @property
    def labels(self) -> Bools:
        """Whether each row of `later` lies in a fault."""
        rows = np.arange(len(self.later))
        return np.any([(fault.start <= rows) & (rows < fault.stop) for fault in self.faults], 0)


def machines(seed: int = 0) -> list[Machine]:
    """One of each machine. The same seed gives the same data."""
    return [make(seed) for make in (pump, fan, compressor, server, turbine)]


def pump(seed: int = 0) -> Machine:
    """A water pump whose pressure and current follow the demand for flow."""
    run = _Run("pump", seed, step="30s", healthy=5760, later=2880)
    demand = 0.7 * run.wave(120) + run.wander(0.15, memory=20)
    cavitation = run.fault("cavitation", 760, 900, "Vibration (mm/s)", "Pressure (bar)")
    blockage = run.fault("blocked strainer", 1980, 2160, "Flow (m3/h)", "Current (A)")
    return run.machine(
        {
            "Flow (m3/h)": 42 + 5 * demand - 11 * blockage + run.noise(0.3),
            "Pressure (bar)": 4.2 - 0.3 * demand + run.noise(0.02 + 0.16 * cavitation),
            "Current (A)": 18 + 1.4 * demand - 1.2 * blockage + run.noise(0.12),
            "Vibration (mm/s)": 2.1 + 0.1 * demand + 0.9 * cavitation + run.noise(0.08),
            "Bearing (°C)": 54 + 0.8 * _lagged(demand, 15) + run.noise(0.1),
        }
    )


def fan(seed: int = 0) -> Machine:
    """An extraction fan that alternates between two speeds."""
    run = _Run("fan", seed, step="1min", healthy=4320, later=2160)
    speed = _lagged(np.where(run.wave(90) > 0, 1.0, 0.7), 2) + run.noise(0.002)
    imbalance = run.fault("growing imbalance", 1500, 1800, "Vibration (mm/s)")
    frozen = run.fault("frozen sensor", 500, 700, "Air (°C)")
    air = 23 + run.wander(0.2, memory=10) + run.noise(0.1)
    wear = imbalance * (0.8 + 1.2 * imbalance.cumsum() / imbalance.sum())
    return run.machine(
        {
            "Speed (rpm)": 1450 * speed,
            "Power (kW)": 7.5 * speed**3 + run.noise(0.05),
            "Vibration (mm/s)": 1.8 * speed**2 + wear + run.noise(0.05),
            "Air (°C)": np.where(frozen, air[frozen.argmax()], air),
        }
    )


def compressor(seed: int = 0) -> Machine:
    """An air compressor that fills its tank and rests. A leak changes only the rhythm."""
    run = _Run("compressor", seed, step="10s", healthy=6000, later=3000)
    leak = run.fault("air leak", 1300, 1700, "Tank (bar)", "Current (A)", "Outlet (°C)")
    cycle = np.cumsum((1 + 1.2 * leak + run.wander(0.03, memory=30)) / 60) % 1
    filling = 0.4
    loaded = (cycle < filling).astype(float)
    return run.machine(
        {
            "Tank (bar)": np.interp(cycle, [0, filling, 1], [6.5, 7.5, 6.5]) + run.noise(0.01),
            "Current (A)": 9 + 22 * _lagged(loaded, 1) + run.noise(0.3),
            "Outlet (°C)": 68 + 14 * _lagged(loaded, 12) + run.noise(0.2),
        }
    )


def server(seed: int = 0) -> Machine:
    """A web server that is busy by day and quiet at night."""
    run = _Run("server", seed, step="5min", healthy=4032, later=2016)
    traffic = 0.55 - 0.35 * run.wave(288, phase=0.25) + run.wander(0.015, memory=6)
    runaway = run.fault("runaway process at night", 560, 620, "CPU (%)")
    outage = run.fault("metric not reported", 1400, 1500, "Latency (ms)")
    return run.machine(
        {
            "Requests (1/s)": 900 * traffic + run.noise(10),
            "CPU (%)": 8 + 70 * traffic + 35 * runaway + run.noise(1.2),
            "Memory (GB)": 11 + 3 * _lagged(traffic, 6) + run.noise(0.05),
            "Latency (ms)": np.where(outage, np.nan, 40 + 25 * traffic**2 + run.noise(1.5)),
        }
    )


def turbine(seed: int = 0) -> Machine:
    """A wind turbine, driven by the weather. Its hot bearing stays within its taught range."""
    run = _Run("turbine", seed, step="10min", healthy=6048, later=3024)
    wind = np.abs(7 + run.wander(2.5, memory=12))
    ambient = 12 - 5 * run.wave(144, phase=0.2) + run.wander(2, memory=20)
    power = 2000 * np.clip((wind - 3) / 9, 0, 1) ** 2
    friction = run.fault("bearing runs warm", 1200, 1600, "Bearing (°C)")
    return run.machine(
        {
            "Wind (m/s)": wind,
            "Ambient (°C)": ambient,
            "Power (kW)": power + run.noise(15),
            "Bearing (°C)": 25 + ambient + _lagged(power, 3) / 80 + 9 * friction + run.noise(0.3),
        },
        context=("Wind (m/s)", "Ambient (°C)"),
    )


class _Run:
    """One unbroken run of a machine, which is cut in two once its signals are made."""

    def __init__(self, name: str, seed: int, step: str, healthy: int, later: int) -> None:
        self._name, self._step, self._healthy = name, step, healthy
        self._rows = np.arange(healthy + later)
        self._random: Generator = default_rng([seed, *name.encode()])
        self._faults: list[Fault] = []

    def wave(self, period: int, phase: float = 0) -> Floats:
        return np.sin(2 * np.pi * (self._rows / period + phase))

    def noise(self, deviation: float | Floats) -> Floats:
        return self._random.normal(0, deviation, len(self._rows))

    def wander(self, deviation: float, memory: int) -> Floats:
        """Noise that forgets its past over about `memory` rows."""
        smooth = _lagged(np.r_[0, self.noise(1)], memory)[1:]
        return deviation * smooth / smooth.std()

    def fault(self, what: str, start: int, stop: int, *channels: str) -> Floats:
        """Record a fault. The signal is 1 in its rows and 0 elsewhere."""
        self._faults.append(Fault(what, start, stop, channels))
        later = self._rows - self._healthy
        return ((start <= later) & (later < stop)).astype(float)

    def machine(self, channels: dict[str, Floats], context: tuple[str, ...] = ()) -> Machine:
        table = pd.DataFrame(channels).round(3)
        table.insert(0, "time", pd.date_range(FIRST_MONDAY, periods=len(table), freq=self._step))
        healthy, later = table.iloc[: self._healthy], table.iloc[self._healthy :]
        faults = tuple(sorted(self._faults, key=lambda fault: fault.start))
        return Machine(self._name, healthy, later.reset_index(drop=True), faults, context)


def _lagged(signal: Floats, rows: int) -> Floats:
    """What something with inertia makes of a signal: it follows about `rows` rows behind."""
    return pd.Series(signal).ewm(com=rows, adjust=False).mean().to_numpy()
