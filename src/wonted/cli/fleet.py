"""`wonted fleet learn` and `wonted fleet check`."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wonted import keywords
from wonted.cli import arguments
from wonted.cli.check import ALARM, MOST_LISTED, FailOnAlarm
from wonted.cli.output import say, say_table, warn
from wonted.errors import WontedError
from wonted.phrases import counted
from wonted.progress import track

if TYPE_CHECKING:
    from wonted.fleet.jobs import Verb
    from wonted.fleet.running import Outcome

app = typer.Typer(no_args_is_help=True, help="Learn or check a folder of machines in parallel.")

Folder = Annotated[
    Path, typer.Argument(metavar="FOLDER", help="A file or a subfolder for each machine.")
]
TaskFrom = Annotated[
    str | None, typer.Option(metavar="REGEX", help="Its first group, in a path, names the task.")
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Local processes. By default, one a core.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster.")]
Json = Annotated[bool, typer.Option("--json", help="Print every machine's outcome as JSON.")]


@app.command()
@arguments.taking(keywords.FOR_LEARNING - {"by"})
def learn(
    folder: Folder,
    task_from: TaskFrom = None,
    method: arguments.Method = None,
    replace: Annotated[bool, typer.Option("--replace", help="Start each task afresh.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    store: arguments.Store = arguments.DEFAULT_STORE,
    **options: Any,
) -> None:
    """Teach each machine's task one lesson of its files."""
    settings = {"method": method, "replace": replace, **options}
    outcomes = _run("learn", settings, store, folder, task_from, workers, scheduler)
    if as_json:
        _print_json(outcomes)
    else:
        taught = sum(o.state == "done" and o.summary["taught"] > 0 for o in outcomes)
        known = sum(o.state != "failed" for o in outcomes) - taught
        had = f"; {known:,} had the lesson already" if known else ""
        say(f"Taught {counted(taught, 'task')}{had}.")
    _list_failures(outcomes)


@app.command()
@arguments.taking(keywords.FOR_CHECKING)
def check(
    folder: Folder,
    task_from: TaskFrom = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    fail_on_alarm: FailOnAlarm = False,
    store: arguments.Store = arguments.DEFAULT_STORE,
    **options: Any,
) -> None:
    """Check each machine's files against its task, and rank the machines."""
    outcomes = _run("check", options, store, folder, task_from, workers, scheduler)
    if as_json:
        _print_json(outcomes)
    else:
        _say_ranking([outcome for outcome in outcomes if outcome.state != "failed"])
    _list_failures(outcomes)
    if fail_on_alarm and any(outcome.worst for outcome in outcomes):
        raise typer.Exit(ALARM)


def _run(
    verb: Verb,
    settings: dict[str, Any],
    store: Path,
    folder: Path,
    task_from: str | None,
    workers: int | None,
    scheduler: str | None,
) -> list[Outcome]:
    from wonted.detector import Detector
    from wonted.fleet.jobs import files_by_task
    from wonted.fleet.running import Fleet, Outcome
    from wonted.fleet.workers import on_cluster, on_processes, usable_cores
    from wonted.reading.files import skipped_notes

    files = files_by_task(folder, task_from)
    for note in skipped_notes(folder.absolute(), [file for own in files.values() for file in own]):
        warn(f"note: {note}")
    executor = (
        partial(on_cluster, address=scheduler, warn=warn)
        if scheduler
        else partial(on_processes, workers=workers or usable_cores())
    )
    outcomes = Fleet(Detector(store), verb, settings).run(files, executor)
    shown = zip(track(files, f"{verb.title()}ing"), outcomes, strict=True)
    return sorted((outcome for _, outcome in shown), key=Outcome.rank)


def _print_json(outcomes: list[Outcome]) -> None:
    machines = [{"task": o.task, "state": o.state, **o.summary} for o in outcomes]
    print(json.dumps({"machines": machines}, indent=2))


def _say_ranking(outcomes: list[Outcome]) -> None:
    rows = [
        (
            outcome.task,
            worst["severity"],
            "-" if worst["peak"] is None else f"{worst['peak']:,.1f}",
            len(outcome.summary["incidents"]),
            worst["reason"].partition("; ")[0],  # of the channel most to blame
        )
        for outcome in outcomes
        if (worst := outcome.worst)
    ]
    skipped = sum(outcome.state == "skipped" for outcome in outcomes)
    earlier = f" ({skipped:,} unchanged since an earlier run)" if skipped else ""
    say(f"Checked {counted(len(outcomes), 'machine')}{earlier}: {len(rows):,} with incidents.")
    if unjudged := [o.task for o in outcomes if o.summary["peak"] is None]:
        say(f"Nothing could be judged for: {', '.join(unjudged)}.")
    if rows:
        say()
        say_table(("task", "severity", "peak", "incidents", "the worst"), rows[:MOST_LISTED])
    if len(rows) > MOST_LISTED:
        say(f"\nThese are the worst {MOST_LISTED}. --json lists all.")


def _list_failures(outcomes: list[Outcome]) -> None:
    failed = [outcome for outcome in outcomes if outcome.state == "failed"]
    for outcome in failed:
        warn(f"{outcome.task}: {outcome.summary['error']}")
    if failed:
        raise WontedError(
            f"{len(failed):,} of {counted(len(outcomes), 'machine')} failed."
            " Put that right and run again; what is done is skipped."
        )
