"""`wonted check` and `wonted scan`."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wonted.cli import arguments
from wonted.cli.output import warn
from wonted.errors import WontedError

if TYPE_CHECKING:
    from wonted.result import Result

ALARM = 1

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
        from wonted.cli.summary import say_result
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
            say_result(result)
        for path in filter(None, (self.scores, self.report, self.heat_maps)):
            warn(f"Wrote {path}.")
        if self.fail_on_alarm and result.incidents:
            raise typer.Exit(ALARM)


@arguments.taking(arguments.FOR_CHECKING)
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
    **reading: Any,
) -> None:
    """Find what is not normal in new data."""
    from wonted.detector import Detector

    outputs = Outputs(scores, report, heat_maps, as_json, fail_on_alarm)
    outputs.refuse_to_overwrite(store, *inputs)
    result = Detector(store).check(inputs, task, **reading)
    outputs.deliver(result)


@arguments.taking(arguments.FOR_LEARNING)
def scan(
    inputs: arguments.Inputs,
    mask: arguments.Mask = None,
    tiles: arguments.Tiles = None,
    scores: Scores = None,
    report: Report = None,
    heat_maps: HeatMaps = None,
    as_json: Json = False,
    fail_on_alarm: FailOnAlarm = False,
    store: Annotated[Path, typer.Option(hidden=True, envvar=arguments.STORE_VARIABLE)] = (
        arguments.DEFAULT_STORE
    ),
    **reading: Any,
) -> None:
    """With nothing taught: find what stands out within the data."""
    from wonted import detector

    outputs = Outputs(scores, report, heat_maps, as_json, fail_on_alarm)
    outputs.refuse_to_overwrite(store, *inputs)
    result = detector.scan(
        inputs,
        **reading,
        mask=mask,
        tiles=tiles,
    )
    outputs.deliver(result)
