"""A tour: learn the generated machines one after another, and check each of them."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from wonted.demo.machines import Fault, Machine, machines
from wonted.detector import Detector
from wonted.incident import SeriesIncident


def run_demo(folder: Path) -> Iterator[str]:
    """Write the machines' files, a store and reports in `folder`, and tell what happens."""
    plant, store = machines(), folder / "demo.db"
    files = {machine.name: _write(machine, folder) for machine in plant}
    first = plant[0].name
    yield f"Generated {len(plant)} machines in {folder}: healthy rows, and later rows with faults."

    with Detector(store) as detector:
        for machine in plant:
            healthy, later = files[machine.name]
            detector.learn(machine.name, healthy, context=machine.context)
            result = detector.check(later, machine.name)
            result.report(folder / f"{machine.name}.html")
            if machine.name == first:
                before = result.scores
            yield ""
            taught, checked = len(machine.healthy), len(machine.later)
            yield f"{machine.name}: learned {taught:,} healthy rows, checked {checked:,}"
            yield from _findings(machine, cast(list[SeriesIncident], result.incidents))

    with Detector(store) as reopened:
        after = reopened.check(files[first][1], first).scores
    verdict = "are the same, bit for bit" if np.array_equal(before, after, True) else "have changed"
    yield ""
    yield f"After {len(plant) - 1} more machines were learned, the {first}'s scores {verdict}."
    yield f"Open the report: {folder / f'{first}.html'} (each machine has one)"
    yield "Then try: " + shlex.join(
        ["wonted", "check", str(files[first][1]), "--store", str(store)]
    )


def _write(machine: Machine, folder: Path) -> tuple[Path, Path]:
    healthy, later, faults = (
        folder / f"{machine.name}-{part}.csv" for part in ("healthy", "later", "faults")
    )
    machine.healthy.to_csv(healthy, index=False)
    machine.later.to_csv(later, index=False)
    times = machine.later["time"]
    events = [(times[fault.start], times[fault.stop], fault.what) for fault in machine.faults]
    pd.DataFrame(events, columns=["start", "end", "what"]).to_csv(faults, index=False)
    return healthy, later


def _findings(machine: Machine, incidents: list[SeriesIncident]) -> Iterator[str]:
    """Each planted fault with the incidents that found it, then any false ones."""
    for fault in machine.faults:
        found = [incident for incident in incidents if _overlap(fault, incident)]
        yield f"  {fault.what}, rows {fault.start}:{fault.stop}: {'found' if found else 'missed'}"
        yield from map(_describe, found)
    if false := [i for i in incidents if not any(_overlap(fault, i) for fault in machine.faults)]:
        yield "  false alarms:"
        yield from map(_describe, false)


def _overlap(fault: Fault, incident: SeriesIncident) -> bool:
    return fault.start < incident.stop_row and incident.start_row < fault.stop


def _describe(incident: SeriesIncident) -> str:
    main_reason = incident.reason.partition("; ")[0]
    return f"    rows {incident.start_row}:{incident.stop_row}, {incident.severity}. {main_reason}"
