"""`wonted evaluate`."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wonted import keywords
from wonted.cli import arguments
from wonted.cli.output import say, say_table, warn
from wonted.errors import WontedError
from wonted.phrases import counted, listed

if TYPE_CHECKING:
    import pandas as pd

# The figures that the summary shows, where the data has them. `--output` holds them all.
SHOWN = {
    "vus_pr": ("VUS-PR", "{vus_pr:.3f}"),
    "auroc": ("AUROC", "{auroc:.3f}"),
    "average_precision": ("AP", "{average_precision:.3f}"),
    "pixel_auroc": ("Pixel AUROC", "{pixel_auroc:.3f}"),
    "f1": ("F1", "{f1:.3f}"),
    "event_f1": ("Event F1", "{event_f1:.3f}"),
    "healthy_flagged": ("Healthy flagged", "{healthy_flagged:.1%}"),
    "faults_found": ("Faults found", "{faults_found:,.0f} of {faults:,.0f}"),
    "false_incidents": ("False incidents", "{false_incidents:,.0f}"),
}


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


@arguments.taking(keywords.FOR_LEARNING - {*keywords.ROWS, "by"})
def evaluate(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Labelled tables, folders of them, or MVTec AD folders."
        ),
    ],
    teach_rows: Annotated[int | None, _option("N", "Teach the first N rows of each file.")] = None,
    normal: Annotated[list[Path] | None, _option("FILE", "Teach this file instead.")] = None,
    labels: Annotated[
        str | None, _option("COLUMN|FILE", "The label column, or a table of events.")
    ] = None,
    method: Annotated[
        list[str] | None, _option("NAME", "A method, or package.module:Class. Repeat to compare.")
    ] = None,
    option: Annotated[list[str] | None, _option("NAME=VALUE", "An option for the methods.")] = None,
    rank_taught: Annotated[
        bool, typer.Option("--rank-taught", help="Rank the taught rows too, as TSB-AD does.")
    ] = False,
    shots: Annotated[int | None, _option("K", "Teach the first K good photos.")] = None,
    output: Annotated[
        Path | None, _option("FILE", "Write a row per file and method, as CSV or Parquet.")
    ] = None,
    task: Annotated[
        str | None, _option("NAME", "Weigh this task's known faults against healthy INPUT instead.")
    ] = None,
    store: arguments.Store = arguments.DEFAULT_STORE,
    **options: Any,
) -> None:
    """Measure methods on labelled data beside random scores, or one task's thresholds."""
    if task is not None:
        _say_thresholds(store, task, inputs, options)
        return
    from wonted import evaluation
    from wonted.methods import DEFAULT_METHOD
    from wonted.reading.files import readable_files, skipped_notes
    from wonted.report.table_files import write_table

    if output is not None:
        _check_output(output, [*inputs, *(normal or []), *([Path(labels)] if labels else [])])
    methods = method or [DEFAULT_METHOD]
    if any(":" in name for name in methods):
        sys.path.append(str(Path.cwd()))  # where a researcher's own module usually lies

    measured = evaluation.evaluate(
        inputs,
        {name: dict(map(_method_option, option or [])) for name in methods},
        teach_rows=teach_rows,
        normal=normal or None,
        labels=labels,
        rank_taught=rank_taught,
        shots=shots,
        **options,
    )
    for folder in filter(Path.is_dir, inputs):
        for note in skipped_notes(folder, readable_files(folder)):
            warn(f"note: {note}")
    _say_summary(measured.summary())
    if output is not None:
        write_table(measured.files, output)
        warn(f"Wrote {output}.")
    for file, name, error in measured.failures.itertuples(index=False):
        warn(f"{file}, {name}: {error}")
    if failed := measured.failures["file"].nunique():
        raise WontedError(f"{counted(failed, 'input')} could not be measured by every method.")


def _say_thresholds(store: Path, task: str, healthy: list[Path], options: dict[str, Any]) -> None:
    from wonted.detector import Detector
    from wonted.evaluation import trade_off

    detector = Detector(store)
    table, own = (
        trade_off(detector, task, healthy, **options),
        detector.task(task).settings.threshold,
    )
    faults = len(detector.faults(task))
    rows = [
        (
            f"{at:g}{' (now)' * (at == own)}",
            f"{flagged:.1%}",
            f"{found} of {faults}",
            listed(passing),
        )
        for at, flagged, found, passing in table.itertuples()
    ]
    say(f'"{task}" at other thresholds. Choose one with: wonted set TASK --threshold X')
    say_table(["Threshold", "Healthy flagged", "Known faults found", "Passing"], rows)


def _say_summary(summary: pd.DataFrame) -> None:
    if summary.empty:
        return
    photos = "pixel_auroc" in summary
    shown = [figure for figure in SHOWN if figure in summary]
    rows = [
        [method, *(_cell(figure, figures.to_dict()) for figure in shown)]
        for method, figures in summary.astype(float).iterrows()
    ]
    inputs = counted(int(summary["files"].iloc[0]), "folder" if photos else "table")
    say(f"Measured on {inputs}{'' if photos else ', with no point adjustment'}.")
    say_table(["Method", *(SHOWN[figure][0] for figure in shown)], rows)
    for method, figures in summary.dropna(subset="unjudged_rows").iterrows():  # all but controls
        if missing := int(figures["unjudged_rows"]):
            unjudged = counted(missing, "photo" if photos else "row")
            say(f"{method} did not judge {unjudged}, which count as no alarm.")
        if photos:
            _say_trade_off(str(method), figures)


def _say_trade_off(method: str, figures: pd.Series[Any]) -> None:
    from wonted.evaluation.images import errors_by_threshold

    rows = [
        (f"{threshold:g}", f"{rejects:.1%}", f"{missed:.1%}")
        for threshold, rejects, missed in errors_by_threshold(figures).itertuples()
    ]
    say()
    say(f"{method} at other thresholds. Choose one with: wonted set TASK --threshold X")
    say_table(["Threshold", "False rejects", "Missed defects"], rows)


def _cell(figure: str, figures: Mapping[Any, float]) -> str:
    return "-" if math.isnan(figures[figure]) else SHOWN[figure][1].format_map(figures)


def _method_option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise WontedError(f'--option "{text}" has no value. Write it like window=64.')
    try:
        parsed = json.loads(value)
    except ValueError:
        parsed = value
    return name.replace("-", "_"), tuple(parsed) if isinstance(parsed, list) else parsed


def _check_output(output: Path, inputs: Sequence[Path]) -> None:
    from wonted.report.table_files import check_writable

    check_writable(output)
    arguments.check_folder(output)
    if any(output.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise WontedError(f"{output} is an input, or in a folder of them. Write it elsewhere.")
