"""The paper's tables and three figures, from the cells that have been measured."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.arcade.cells import CELLS
from benchmarks.arcade.measuring import CONTROLS, SEQUENCES
from benchmarks.tables import print_table

TITLES = {"omniglot": "Omniglot", "cifar": "CIFAR-FS", "series": "Generated machines"}
UNDRAWN = "-constant"


def print_tables(results: dict[str, dict]) -> None:
    for data, title in TITLES.items():
        rows = []
        for name, found in results.items():
            if (cell := CELLS[name]).data.startswith(data):
                row = {"protocol": cell.design.protocol, "learner": cell.learner}
                shown = {f"{tasks} tasks": str(tasks) for tasks in (cell.tasks, max(cell.lengths))}
                shown |= {control: control for control in CONTROLS}
                row |= {
                    column: _accuracy(found[key]) for column, key in shown.items() if key in found
                }
                row["steps"] = found["training"]["steps"]
                row["CPU min"] = f"{found['training']['cpu_seconds'] / 60:.1f}"
                rows.append(row)
        if rows:
            rows.sort(key=lambda row: row["protocol"] == "alone")
            print_table(
                f"{title}: retained accuracy in % ± 95% interval (sequences, if not {SEQUENCES})",
                rows,
            )


def draw_curves(results: dict[str, dict], path: Path) -> None:
    """Figures 1 and 2, with the `alone` protocol in dashed lines."""
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    colours: dict[str, str] = {}
    legend = {}
    for axes, data in zip(figure.subplots(1, 2), ("omniglot", "cifar"), strict=True):
        for name, found in results.items():
            cell = CELLS[name]
            if cell.data.startswith(data) and not name.endswith(UNDRAWN):
                lengths = [length for length in cell.lengths if str(length) in found]
                points = [found[str(length)] for length in lengths]
                legend[f"{cell.learner}, {cell.design.protocol}"] = axes.errorbar(
                    lengths,
                    [100 * point["mean"] for point in points],
                    [100 * point["interval"] for point in points],
                    color=colours.setdefault(cell.learner, f"C{len(colours)}"),
                    linestyle="--" if cell.design.protocol == "alone" else "-",
                )
        axes.axhline(50, color="grey", linewidth=0.8)
        axes.locator_params(axis="x", integer=True)
        axes.set(title=TITLES[data], xlabel="Tasks learned", ylabel="Retained accuracy, %")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)


def draw_rates(results: dict[str, dict], path: Path) -> None:
    """Figure 3."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    shares, means = figure.subplots(1, 2)
    for data, title in TITLES.items():
        if layers := results.get(f"{data}-M", {}).get("rates"):
            shares.plot(
                list(layers), [100 * r["share"] for r in layers.values()], "o-", label=title
            )
            means.plot(list(layers), [r["mean"] for r in layers.values()], "o-")
            shares.legend(frameon=False)
    shares.set(title="ARCADe-M's learning rates above 0, %", ylim=(0, 105))
    means.set(title="Their mean", ylim=(0, 1.1 * means.get_ylim()[1]))
    figure.savefig(path, dpi=100)


def _accuracy(point: dict) -> str:
    fewer = f" ({point['sequences']})" if point["sequences"] != SEQUENCES else ""
    return f"{100 * point['mean']:.1f} ± {100 * point['interval']:.1f}{fewer}"
