"""Each learner that the benchmark meta-trains, with its budget in steps."""

from dataclasses import dataclass, replace

from wonted.methods.arcade import Design, Schedule
from wonted.methods.arcade.machines import WINDOW


@dataclass(frozen=True)
class Cell:
    name: str
    data: str
    learner: str
    design: Design
    schedule: Schedule
    lengths: tuple[int, ...]
    """Numbers of tasks on the curve."""
    tasks: int
    """The number of tasks in the tables."""
    start: str | None = None
    """The cell whose network this one starts from."""


def _paper(data: str, h: Design, schedule: Schedule, lengths: tuple[int, ...]) -> list[Cell]:
    """The paper's learners, each from random weights, and each with the same CPU time."""
    m, constant = replace(h, variant="M"), replace(schedule, warm_up=None)
    one_task = replace(constant, tasks=1, batch=schedule.tasks, validation_sequences=100)
    learners = {
        "H": ("ARCADe-H", h, schedule),
        "M": ("ARCADe-M", m, schedule),
        "H-constant": ("ARCADe-H, constant rate", h, constant),
        "M-constant": ("ARCADe-M, constant rate", m, constant),
        "SeqFOMAML": ("SeqFOMAML", m, replace(constant, both_classes=True)),
        "OC-MAML": ("OC-MAML", m, one_task),
        "H-alone": ("ARCADe-H", replace(h, protocol="alone"), schedule),
        "M-alone": ("ARCADe-M", replace(m, protocol="alone"), schedule),
    }
    return [
        Cell(f"{data}-{name}", data, *learner, lengths, schedule.tasks)
        for name, learner in learners.items()
    ]


_OMNIGLOT, _CIFAR, _MACHINES = (1, 10, 25, 50, 100), (1, 2, 3, 4, 5), (1, 10, 100)
_SERIES = Schedule(steps=3000, meta_rate=3e-3, validate_every=500, validation_sequences=50)

_ALL = [
    *_paper(
        "omniglot",
        Design("blocks", (28, 28, 1), "H", "published"),
        Schedule(steps=10**6, minutes=15, meta_rate=2e-3, warm_up=50, validation_sequences=5),
        _OMNIGLOT,
    ),
    Cell(
        "omniglot-wide",
        "omniglot",
        "wide head, first stage",
        Design("blocks", (28, 28, 1), width=2048),
        Schedule(steps=1800, tasks=30, queries=5, meta_rate=3e-3, validation_sequences=6),
        _OMNIGLOT,
        tasks=10,
    ),
    # Long sequences of untouched pictures settle where the boundary lies after many tasks.
    Cell(
        "omniglot-wide-long",
        "omniglot-plain",
        "wide head",
        Design("blocks", (28, 28, 1), width=2048),
        Schedule(
            100, tasks=75, queries=5, meta_rate=4e-4, validate_every=20, validation_sequences=4
        ),
        _OMNIGLOT,
        tasks=10,
        start="omniglot-wide",
    ),
    *_paper(
        "cifar",
        Design("blocks", (32, 32, 3), "H", "published", filters=32),
        Schedule(
            20_000, 2, 5, queries=15, meta_rate=2e-3, validate_every=2000, validation_sequences=200
        ),
        _CIFAR,
    ),
    Cell(
        "cifar-dinov2",
        "cifar-dinov2",
        "wide head on DINOv2",
        Design("dinov2", (384,), width=2048),
        Schedule(steps=1500, tasks=5, queries=15, meta_rate=3e-3, validation_sequences=50),
        _CIFAR,
        tasks=5,
    ),
    *(
        Cell(f"series-{backbone}", "series", label, design, _SERIES, _MACHINES, tasks=10)
        for backbone, label in [
            ("attention", "wide head on dual attention"),
            ("convolution", "wide head on convolutions"),
        ]
        for design in [Design(backbone, (WINDOW,), width=512)]
    ),
]
CELLS = {cell.name: cell for cell in _ALL}
