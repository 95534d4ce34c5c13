"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from wonted.errors import WontedError
from wonted.keywords import KEYWORDS, parsed

STORE_VARIABLE = "WONTED_STORE"
DEFAULT_STORE = Path("wonted.db")

type Command = Callable[..., None]

Store = Annotated[
    Path, typer.Option(envvar=STORE_VARIABLE, metavar="FILE", help="The file that holds the tasks.")
]
TaskName = Annotated[str, typer.Argument(metavar="TASK", help="The task's name.")]
Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Tables, photos, or folders of them.")
]
Method = Annotated[
    str | None, typer.Option(metavar="NAME", help="nearest (default), dcdetector or arcade.")
]
Force = Annotated[bool, typer.Option("--force", help="Go on even if a known fault would pass.")]


def taking(*groups: Collection[str]) -> Callable[[Command], Command]:
    """Give a command these of the `KEYWORDS`. It receives those that were given as `**options`."""
    names = [name for name in KEYWORDS if any(name in group for group in groups)]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            options = parsed({name: values.pop(name) for name in names})
            command(**values, **options)

        *own, _ = inspect.signature(command).parameters.values()
        run.__signature__ = inspect.Signature([*own, *map(_parameter, names)])  # type: ignore[attr-defined]
        return run

    return decorate


def check_folder(output: Path) -> None:
    """Refuse a file that has no folder to be written in, before any work is spent."""
    if not output.parent.is_dir():
        raise WontedError(f"There is no folder {output.parent} to write {output.name} in.")


def _parameter(name: str) -> inspect.Parameter:
    keyword = KEYWORDS[name]
    flag = keyword.flag or f"--{name.replace('_', '-')}"
    option = typer.Option(flag, metavar=keyword.metavar, help=keyword.help, show_default=False)
    typed = Annotated[keyword.type | None, option]  # type: ignore[name-defined]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=typed)
