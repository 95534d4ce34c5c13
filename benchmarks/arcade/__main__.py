"""The paper's results, and the `alone` protocol's: python -m benchmarks.arcade DATA

It goes on from the checkpoints in the runs folder, so it can be stopped, or given more budget.
"""

import argparse
from pathlib import Path

from benchmarks.arcade.cells import CELLS
from benchmarks.arcade.figures import draw_curves, draw_rates, print_tables
from benchmarks.arcade.measuring import SEQUENCES, Bench


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="holds images/omniglot.npz and images/cifar_fs.parquet")
    add(
        "--cells", nargs="*", choices=CELLS, default=list(CELLS), metavar="CELL", help="%(choices)s"
    )
    add("--budget", type=float, default=1.0, help="a multiple of every cell's steps and minutes")
    add("--sequences", type=int, default=SEQUENCES, help="test sequences for the tables")
    add("--curve-sequences", type=int, help="for the curves and controls, if not as many")
    add("--runs", type=Path, default=Path("runs/arcade"))
    add("--device", default="auto")
    add("--bfloat16", action="store_true", help="about twice as fast where the processor has it")
    options = parser.parse_args()

    options.runs.mkdir(parents=True, exist_ok=True)
    bench = Bench(options.data, options.runs, options.budget, options.device, options.bfloat16)
    for name in options.cells:
        bench.measure(CELLS[name], options.sequences, options.curve_sequences or options.sequences)
    results = {name: found for name, cell in CELLS.items() if (found := bench.results(cell))}
    print_tables(results)
    draw_curves(results, options.runs / "arcade-curves.png")
    draw_rates(results, options.runs / "arcade-rates.png")


if __name__ == "__main__":
    main()
