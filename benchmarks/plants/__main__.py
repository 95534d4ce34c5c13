"""Print the tables of the plant benchmark.

python -m benchmarks.plants DATA [--only TABLE]... [--set NAME]... [--method M]
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.plants.chart import ControlChart
from benchmarks.plants.sets import SETS, TASK, TUNING, machines
from benchmarks.tables import print_table
from wonted import Detector
from wonted.arrays import Bools, runs
from wonted.evaluation.metrics import AlarmCounts, any_within, count_alarms, events
from wonted.evaluation.series import random_scores

TENTHS = 10
KEPT_ROWS, NAMED_ROWS = 200, 400


def alarms(data: str, sets: Sequence[str], method: str | None) -> None:
    """Event F1, faults found, healthy rows flagged, and the share of faulty rows that alarm."""
    counts = defaultdict(lambda: defaultdict(AlarmCounts))
    for name in sets:
        for machine in machines(data, name):
            plain, chart = machine.taught(method), ControlChart(machine.lesson)
            told = machine.taught(method, **machine.options) if machine.options else None
            for frame, labels in machine.tests.values():
                own = plain.check(frame, TASK).alarms
                found = {
                    "wonted": own,
                    "with context and cycle": told.check(frame, TASK).alarms if told else own,
                    "control chart": chart.alarms(frame),
                    "random, 1 row in 100": random_scores(len(labels)) < 0.01,
                    "always alarm": np.ones(len(labels), bool),
                }
                for judge, flagged in found.items():
                    counts[judge][name] += count_alarms(labels, flagged)
    groups = {name: [name] for name in sets} | {
        "Tuning sets": [name for name in sets if name in TUNING],
        "The others": [name for name in sets if name not in TUNING],
        "Mean": list(sets),
    }

    def cell(each: Sequence[AlarmCounts]) -> str:
        figures = [(x.event_f1, x.recall, x.healthy_flagged, 1 - x.faulty_missed) for x in each]
        return "{:.3f}, {:.0%}, {:.1%}, {:.0%}".format(*np.mean(figures, axis=0))

    rows = [
        {"Set": group, **{judge: cell([own[n] for n in names]) for judge, own in counts.items()}}
        for group, names in groups.items()
        if names
    ]
    print_table("Event F1, faults found, healthy rows flagged, faulty rows flagged", rows)


def warning(data: str, sets: Sequence[str], method: str | None) -> None:
    """How long before its last flight each engine first alarms within its fault."""
    [machine] = machines(data, "cmapss")
    detector, chart = machine.taught(method), ControlChart(machine.lesson)
    rows = []
    for judge, check in {
        "wonted": lambda x: detector.check(x).alarms,
        "chart": chart.alarms,
    }.items():
        warned = [check(frame) & labels for frame, labels in machine.tests.values()]
        ahead = [len(flights) - flights.argmax() - 1 for flights in warned if flights.any()]
        figures = {
            "Warned": f"{len(ahead)} of {len(warned)}",
            "Median ahead": int(np.median(ahead)),
        }
        rows.append({"Method": judge, **figures})
    print_table("cmapss: engines warned, and flights ahead", rows)


def blame(data: str, sets: Sequence[str], method: str | None) -> None:
    """Whether an outage's incident names one of the inverter's own channels first."""
    right = defaultdict(list)
    for machine in machines(data, "pv"):
        for judge, options in {"without context": {}, "with context": machine.options}.items():
            detector = machine.taught(method, **options)
            for frame, labels in machine.tests.values():
                incidents = [i for i in detector.check(frame).incidents if i.kind != "no_data"]
                for start, stop in runs(labels):
                    own = [i for i in incidents if i.start_row < stop and start < i.stop_row]
                    right[judge] += [
                        i.channels[0] not in machine.options["context"] for i in own[:1]
                    ]
    rows = [{"pv": judge, "Found": len(x), "Own first": np.mean(x)} for judge, x in right.items()]
    print_table("pv: outages in which an inverter's own channel is blamed first", rows)


def operator(data: str, sets: Sequence[str], method: str | None) -> None:
    """Each test is checked a tenth at a time, and then that tenth's false events are taught."""
    rows = []
    for name in sets:
        tally = np.zeros(5, int)
        for machine in machines(data, name):
            untaught, operated = machine.taught(method), Detector()
            untaught.copy_to(operated)
            for frame, labels in machine.tests.values():
                before, after = (
                    untaught.check(frame, TASK).alarms,
                    _operate(operated, frame, labels),
                )
                found = runs(labels)[any_within(before, runs(labels))]
                false = [count_alarms(labels, x).false_events for x in (before, after)]
                tally += *false, len(found), any_within(after, found).sum(), 0
            tally[4] += len(operated.lessons(TASK)) - 1
        names = "False events", "With the operator", "Faults found", "Still found", "Lessons"
        rows.append({"Set": name, **dict(zip(names, tally, strict=True))})
    total = pd.DataFrame(rows).drop(columns="Set").sum()
    print_table(
        "Teaching each tenth's false events, beside no teaching", [*rows, {"Set": "All", **total}]
    )


def _operate(detector: Detector, frame: pd.DataFrame, labels: Bools) -> Bools:
    """The alarms that the operator saw."""
    seen, alarms = np.zeros(len(frame), bool), None
    for tenth in np.array_split(np.arange(len(frame)), TENTHS):
        alarms = detector.check(frame, TASK).alarms if alarms is None else alarms
        seen[tenth] = alarms[tenth]
        spans = events(seen)
        for start, stop in spans[~any_within(labels, spans) & (spans[:, 1] > tenth[0])].tolist():
            detector.learn(TASK, frame, rows=slice(max(start, tenth[0]), stop))
            alarms = None
    return seen


def naming(data: str, sets: Sequence[str], method: str | None) -> None:
    """The start of each fault is kept under its name, and its end is checked."""
    [machine] = machines(data, "tep")
    detector = machine.taught(method)
    faults = {name: test for name, test in machine.tests.items() if test[1].any()}
    for name, (frame, labels) in faults.items():
        detector.add_fault(TASK, frame[labels][:KEPT_ROWS], name=name)
    named = []
    for name, (frame, _) in faults.items():
        if incidents := detector.check(frame[-NAMED_ROWS:], TASK).incidents:
            longest = max(incidents, key=lambda incident: incident.stop_row - incident.start_row)
            named.append((f"; like {name}," in longest.reason, "; like " in longest.reason))
    right, any_name = np.sum(named, axis=0)
    figures = {"Alarm": len(named), "Right name": right, "Wrong name": any_name - right}
    chance = {"Alarm": len(named), "Right name": len(named) / len(faults)}
    print_table("tep: naming", [{"Method": "wonted", **figures}, {"Method": "random", **chance}])


TABLES = {table.__name__: table for table in (alarms, warning, blame, operator, naming)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="the folder that holds plants/index.csv and series/index.csv")
    parser.add_argument("--only", action="append", choices=TABLES, help="a table; may be repeated")
    parser.add_argument("--set", action="append", choices=SETS, help="for alarms and operator")
    parser.add_argument("--method")
    given = parser.parse_args()
    for table in given.only or TABLES:
        TABLES[table](given.data, given.set or SETS, given.method)


if __name__ == "__main__":
    main()
