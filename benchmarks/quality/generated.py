"""False incidents on healthy data from the taught process, and whether a step in it is found."""

import itertools

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.quality.alarms import iforest_alarms
from benchmarks.quality.plan import TASK, Plan
from benchmarks.tables import print_table
from wonted.arrays import Floats, runs

TAUGHT_ROWS = 1000
HEALTHY_ROWS = 20_000
TRIALS = 10
STEP_SIGMAS = 6
STEP = slice(2000, 2200)


def _white(random: Generator, shape: tuple[int, int]) -> Floats:
    return random.normal(size=shape)


def _smooth(random: Generator, shape: tuple[int, int]) -> Floats:
    """Each row keeps 0.9 of the one before it."""
    settling = 100
    noise = pd.DataFrame(random.normal(size=(settling + shape[0], shape[1])))
    return noise.ewm(alpha=0.1).mean().to_numpy()[settling:]


def _periodic(random: Generator, shape: tuple[int, int]) -> Floats:
    turns = np.arange(shape[0])[:, None] / random.uniform(20, 100, shape[1])
    return np.sin(2 * np.pi * turns) + random.normal(0, 0.2, shape)


PROCESSES = {
    "white noise": _white,
    "smooth noise": _smooth,
    "noisy waves": _periodic,
    "exponential noise": lambda random, shape: random.exponential(size=shape),
    "log-normal noise": lambda random, shape: random.lognormal(size=shape),
    "rare counts": lambda random, shape: random.poisson(0.05, shape) * 1.0,
}


def healthy_and_step(plan: Plan) -> None:
    trials, rows = min(plan.files or TRIALS, TRIALS), []
    for process, channels in itertools.product(PROCESSES, (1, 20)):
        outcomes = pd.DataFrame([_trial(plan, process, channels, seed) for seed in range(trials)])
        per_10_000 = outcomes.mean() * 10_000 / HEALTHY_ROWS
        rows.append(
            {
                "Process": process,
                "Channels": channels,
                "False incidents per 10,000 rows": f"{per_10_000['false']:.2f}",
                **({"Those of PyOD IForest": f"{per_10_000['peer']:.0f}"} if plan.peers else {}),
                "Steps found": f"{outcomes['found'].sum()} of {trials}",
                "Right channel first": f"{outcomes['blamed'].sum()} of {trials}",
            }
        )
    title = f"generated: {plan.name}, {TAUGHT_ROWS:,} taught rows, steps of {STEP_SIGMAS} sigma"
    print_table(title, rows)


def _trial(plan: Plan, process: str, channels: int, seed: int) -> dict[str, int]:
    values = PROCESSES[process](np.random.default_rng(seed), (TAUGHT_ROWS + HEALTHY_ROWS, channels))
    frame = pd.DataFrame(values).add_prefix("channel ")
    detector = plan.taught(frame, TAUGHT_ROWS)

    stepped, guilty = frame.iloc[: STEP.stop + TAUGHT_ROWS].copy(), seed % channels
    stepped.iloc[STEP, guilty] += STEP_SIGMAS * values[:, guilty].std()
    incidents = detector.check(stepped, TASK).incidents
    found = [i for i in incidents if i.start_row < STEP.stop and STEP.start < i.stop_row]
    outcome = {
        "false": len(detector.check(frame.iloc[TAUGHT_ROWS:], TASK).incidents),
        "found": bool(found),
        "blamed": bool(found) and found[0].channels[0] == frame.columns[guilty],
    }
    if plan.peers:
        outcome["peer"] = len(runs(iforest_alarms(frame, TAUGHT_ROWS)[TAUGHT_ROWS:]))
    return outcome
