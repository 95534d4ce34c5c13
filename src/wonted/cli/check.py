"""`wonted check` and `wonted scan`."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wonted import keywords
from wonted.cli import arguments
from wonted.cli.output import say, say_table, warn
from wonted.errors import WontedError
from wonted.incident import SEVERITIES, ImageIncident, Incident, SeriesIncident
from wonted.phrases import counted

if TYPE_CHECKING:
    from wonted.result import Result

ALARM = 1
MOST_LISTED = 20
TASKS_NAMED = 3

Scores = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write every score, as CSV or Parquet.")
]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]
HeatMaps = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Write each photo with its heat map.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the incidents as one JSON object.")]
FailOnAlarm = Annotated[
    bool, typer.Option("--fail-on-alarm", help="Exit with status 1 if there is any incident.")
]


@dataclass(frozen=True)
class Outputs:
    scores: Path | None
    report: Path | None
    heat_maps: Path | None
    as_json: bool
    fail_on_alarm: bool

    def refuse_to_overwrite(self, *kept: Path) -> None:
        from wonted.report.table_files import check_writable

        if self.scores is not None:
            check_writable(self.scores)
        for path in filter(None, (self.scores, self.report)):
            arguments.check_folder(path)
            if path.exists() and any(other.exists() and path.samefile(other) for other in kept):
                raise WontedError(f"{path} is an input or the store. Name another file to write.")

    def deliver(self, result: Result) -> None:
        from wonted.report.table_files import write_table

        if self.heat_maps is not None:
            if not hasattr(result, "save_heat_maps"):
                raise WontedError("Only photos have heat maps. For a series, use --report.")
            result.save_heat_maps(self.heat_maps)
        if self.scores is not None:
            write_table(result.to_table(), self.scores)
        if self.report is not None:
            result.report(self.report)

        for note in result.notes:
            warn(f"note: {note}")
        if self.as_json:
            print(json.dumps(result.to_dict(), indent=2))
        else:
            _say_result(result)
        for path in filter(None, (self.scores, self.report, self.heat_maps)):
            warn(f"Wrote {path}.")
        if self.fail_on_alarm and result.incidents:
            raise typer.Exit(ALARM)


@arguments.taking(keywords.FOR_CHECKING)
def check(
    inputs: arguments.Inputs,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed where several tasks could fit.")
    ] = None,
    scores: Scores = None,
    report: Report = None,
    heat_maps: HeatMaps = None,
    as_json: Json = False,
    fail_on_alarm: FailOnAlarm = False,
    store: arguments.Store = arguments.DEFAULT_STORE,
    **options: Any,
) -> None:
    """Find what is not normal in new data."""
    from wonted.detector import Detector

    outputs = Outputs(scores, report, heat_maps, as_json, fail_on_alarm)
    outputs.refuse_to_overwrite(store, *inputs)
    outputs.deliver(Detector(store).check(inputs, task, **options))


@arguments.taking(keywords.FOR_LEARNING, keywords.PHOTOS)
def scan(
    inputs: arguments.Inputs,
    scores: Scores = None,
    report: Report = None,
    heat_maps: HeatMaps = None,
    as_json: Json = False,
    fail_on_alarm: FailOnAlarm = False,
    store: Annotated[Path, typer.Option(hidden=True, envvar=arguments.STORE_VARIABLE)] = (
        arguments.DEFAULT_STORE
    ),
    **options: Any,
) -> None:
    """With nothing taught: find what stands out within the data."""
    from wonted import detector

    outputs = Outputs(scores, report, heat_maps, as_json, fail_on_alarm)
    outputs.refuse_to_overwrite(store, *inputs)
    outputs.deliver(detector.scan(inputs, **options))


def _say_result(result: Result) -> None:
    """As a few lines that a person can act on."""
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

    worst = set(map(id, sorted(result.incidents, key=_rank, reverse=True)[:MOST_LISTED]))
    rows = [_row(i, len(names) > 1) for i in result.incidents if id(i) in worst]
    lines: list[list[str]] = []
    for *where, reason in (row.values() for row in rows):
        first, *others = reason.split("; ")  # a line for each channel
        lines += [[*where, first], *([*[""] * len(where), other] for other in others)]
    say()
    say_table(list(rows[0]), lines)
    if len(rows) < len(result.incidents):
        say(f"\nThese are the worst {len(rows)}. --json lists all {len(result.incidents):,}.")


def _rank(incident: Incident) -> tuple[bool, int, float]:
    """Data that could not be judged has no peak, and must not drop off the list."""
    return math.isnan(incident.peak), SEVERITIES.index(incident.severity), incident.peak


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
