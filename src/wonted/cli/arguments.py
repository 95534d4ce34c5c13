"""Options that several commands share."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from wonted.errors import WontedError
from wonted.reading.options import READING_OPTIONS, SELECTION_OPTIONS, Options

STORE_VARIABLE = "WONTED_STORE"
DEFAULT_STORE = Path("wonted.db")

Command = TypeVar("Command", bound=Callable[..., None])
# What a command takes that checks its input, and one that also settles how it is read.
FOR_CHECKING = SELECTION_OPTIONS
FOR_LEARNING = SELECTION_OPTIONS | READING_OPTIONS | {"context", "cycle", "kind", "limit"}


def _option(name: str, metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False, **more)


Store = Annotated[
    Path, typer.Option(envvar=STORE_VARIABLE, metavar="FILE", help="The file that holds the tasks.")
]
TaskName = Annotated[str, typer.Argument(metavar="TASK", help="The task's name.")]
Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Tables, photos, or folders of them.")
]
Method = Annotated[
    str | None, _option("--method", "NAME", "nearest (default), dcdetector or arcade.")
]

Ignore = Annotated[list[str] | None, _option("--ignore", "COLUMN", "Stop watching a channel.")]
Context = Annotated[
    list[str] | None,
    _option("--context", "COLUMN", "Weather, load or a set-point: it explains, and never alarms."),
]
Cycle = Annotated[
    str | None,
    _option("--cycle", "ROWS|COLUMN", "Rows in a cycle, or the column that numbers them."),
]
ChannelKind = Annotated[
    list[str] | None,
    _option("--kind", "COLUMN=KIND", "measurement, total, switch, constant, angle or auto."),
]
Limit = Annotated[
    list[str] | None, _option("--limit", "TEST", 'Always an incident: "Bearing > 90"; or none.')
]
Force = Annotated[bool, typer.Option("--force", help="Go on even if a known fault would pass.")]
Mask = Annotated[Path | None, _option("--mask", "FILE", "A picture that is white where to ignore.")]
Tiles = Annotated[str | None, _option("--tiles", "3x2", "Judge large photos in tiles.")]


def check_folder(output: Path) -> None:
    """Refuse a file that has no folder to be written in, before any work is spent."""
    if not output.parent.is_dir():
        raise WontedError(f"There is no folder {output.parent} to write {output.name} in.")


def taking(names: Collection[str], but: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command these options on how to read, which it receives as `**reading`."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command, eval_str=True).parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
            for name, option in _reading_options().items()
            if name in names and name not in but
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return decorate


def _reading_options() -> dict[str, Any]:
    options: dict[str, Any] = {
        "rows": Annotated[
            str | None,
            _option("--rows", "A:B", "Use rows A up to, not including, B.", callback=_row_range),
        ],
        "start": Annotated[str | None, _option("--from", "TIME", "Use rows from this time on.")],
        "end": Annotated[str | None, _option("--to", "TIME", "Use rows before this time.")],
        "context": Context,
        "cycle": Cycle,
        "kind": ChannelKind,
        "limit": Limit,
    }
    for field in (field for field in fields(Options) if field.metadata):
        metavar, text, flag = field.metadata.values()
        option = _option(flag or f"--{field.name.replace('_', '-')}", metavar, text)
        kind = list[str] | None if field.default == () else field.type
        options[field.name] = Annotated[kind, option]
    return options


def _row_range(text: str | None) -> slice | None:
    """A:B as a slice. Either end may be left out."""
    if text is None:
        return None
    try:
        start, stop = (int(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise WontedError(
            f'--rows "{text}" is not a range. Give the first row and the one after the last,'
            " counted from 0: 0:400, or 400: for the rest."
        ) from None
    return slice(start, stop)
