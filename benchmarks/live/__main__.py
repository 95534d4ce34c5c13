"""Run one part of the benchmark."""

import typer

from benchmarks.live import fleet, serving, soak, streaming

app = typer.Typer(add_completion=False, no_args_is_help=True)
for part in (streaming.pushes, streaming.alarms, serving.http, soak.soak, fleet.fleet):
    app.command()(part)

if __name__ == "__main__":
    app()
