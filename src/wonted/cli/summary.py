"""A result as a few lines that a person can act on."""

import math

from wonted.cli.output import say, say_table
from wonted.incident import ImageIncident, Incident, SeriesIncident
from wonted.phrases import counted
from wonted.result import Result

MOST_LISTED = 20
TASKS_NAMED = 3


def say_result(result: Result) -> None:
    noun = "photo" if hasattr(result, "heat_maps") else "row"
    names = [f'"{name}"' for name in result.tasks.remove_unused_categories().categories]
    tasks = ", ".join(names) if len(names) <= TASKS_NAMED else counted(len(names), "task")
    examples = counted(len(result.scores), noun)
    done = f"Checked {examples} against {tasks}" if names else f"Judged {examples}"
    statuses = result.status_counts()
    judged = statuses.pop("judged", 0)
    found = counted(len(result.incidents), "incident") if result.incidents else "no incidents"
    say(f"{done}: {found if judged or result.incidents else 'nothing could be judged'}.")
    if statuses:
        say(
            "Not judged: "
            + ", ".join(f"{counted(n, noun)} ({why})" for why, n in statuses.items())
            + "."
        )
    if not result.incidents:
        return

    # Data that could not be judged has no peak, and must not drop off the list.
    by_peak = sorted(result.incidents, key=lambda i: -math.inf if math.isnan(i.peak) else -i.peak)
    worst = set(map(id, by_peak[:MOST_LISTED]))
    rows = [_row(i, len(names) > 1) for i in result.incidents if id(i) in worst]
    lines: list[list[str]] = []
    for *where, reason in (row.values() for row in rows):
        first, *others = reason.split("; ")  # a line for each channel
        lines += [[*where, first], *([*[""] * len(where), other] for other in others)]
    say()
    say_table(list(rows[0]), lines)
    if len(rows) < len(result.incidents):
        say(f"\nThese are the worst {len(rows)}. --json lists all {len(result.incidents):,}.")


def _row(incident: Incident, with_task: bool) -> dict[str, str]:
    row = {"task": incident.task or "-"} if with_task else {}
    if isinstance(incident, SeriesIncident):
        row["rows"] = f"{incident.start_row}:{incident.stop_row}"
        if incident.start is not None:
            row["from"] = incident.start.isoformat(" ", "seconds")
    elif isinstance(incident, ImageIncident):
        row["photo"] = incident.path or "-"
    peak = "-" if math.isnan(incident.peak) else f"{incident.peak:,.1f}"
    return row | {"severity": incident.severity, "peak": peak, "reason": incident.reason}
