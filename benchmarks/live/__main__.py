"""Run one part of the benchmark."""

import typer

from benchmarks.live import fleet, mqtt, page, scaling, serving, soak, streaming

app = typer.Typer(add_completion=False, no_args_is_help=True)
PARTS = streaming.pushes, streaming.alarms, mqtt.kills, mqtt.plant, serving.http, soak.soak
for part in (*PARTS, page.page, scaling.scaling, fleet.fleet):
    app.command()(part)

if __name__ == "__main__":
    app()
