"""The `wonted` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from wonted.cli import check, demo, evaluate, fleet, learn, manage, meta_train, serve, watch
from wonted.cli.arguments import STORE_VARIABLE
from wonted.cli.output import warn, write_any_text
from wonted.errors import WontedError

ERROR = 2

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "learn": learn.learn,
    "check": check.check,
    "scan": check.scan,
    "tasks": manage.tasks,
    "undo": manage.undo,
    "forget": manage.forget,
    "set": manage.set_task,
    "fault": manage.fault,
    "export": manage.export_tasks,
    "import": manage.import_tasks,
    "evaluate": evaluate.evaluate,
    "meta-train": meta_train.meta_train,
    "watch": watch.watch,
    "serve": serve.serve,
}
for name, command in COMMANDS.items():
    app.command(name)(command)
app.add_typer(fleet.app, name="fleet")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"wonted {version('wonted')}")
        raise typer.Exit


@app.callback()
def wonted(
    store: Annotated[Path | None, typer.Option(help="The file that holds the tasks.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn what is normal for a machine or a product, and flag what is not."""
    if store is not None:
        os.environ[STORE_VARIABLE] = str(store)


def main() -> None:
    # Importing makes many objects that never die. Searching them for cycles, as they come and again
    # at exit, would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    write_any_text()
    try:
        app()
    except WontedError as error:
        warn(f"error: {error}")
    except OSError as error:
        warn(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
    except MemoryError:
        warn("error: there is not enough memory for this input. Give it a part at a time.")
    except Exception:
        # Python's own status would be 1, which means an alarm.
        traceback.print_exc()
    sys.exit(ERROR)
