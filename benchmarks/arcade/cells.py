"""Each learner that the benchmark meta-trains, with its budget."""

from dataclasses import dataclass, replace

from wonted.methods.arcade import Design, Schedule
from wonted.methods.arcade.prior import default_design
from wonted.methods.arcade.series_tasks import MACHINE_SCHEDULE, WINDOW

PAPER_MINUTES = 15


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
    pretraining: float | None = None
    """CPU minutes for `pretraining.pretrain`. Only the head's scalars are then meta-trained."""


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


def _timed(tasks: int, queries: int) -> Schedule:
    return Schedule(
        steps=10**6,
        minutes=PAPER_MINUTES,
        tasks=tasks,
        queries=queries,
        meta_rate=2e-3,
        warm_up=50,
        validation_sequences=5,
    )


_OMNIGLOT, _CIFAR, _MACHINES = (1, 10, 25, 50, 100), (1, 2, 3, 4, 5), (1, 10, 100)
_CIFAR_H = Design("blocks", (32, 32, 3), "H", "published", filters=32)

_ALL = [
    *_paper("omniglot", Design("blocks", (28, 28, 1), "H", "published"), _timed(10, 10), _OMNIGLOT),
    Cell(
        "omniglot-wide",
        "omniglot",
        "wide head",
        default_design("blocks", (28, 28, 1)),
        Schedule(steps=300, tasks=75, queries=3, meta_rate=5e-3, validate_every=300),
        _OMNIGLOT,
        tasks=10,
        pretraining=22,
    ),
    Cell(
        "cifar-H",
        "cifar",
        "ARCADe-H",
        _CIFAR_H,
        Schedule(
            20_000, 2, 5, queries=15, meta_rate=2e-3, validate_every=2000, validation_sequences=200
        ),
        _CIFAR,
        tasks=5,
    ),
    *_paper("cifar", _CIFAR_H, _timed(5, 15), _CIFAR)[1:],
    *(
        Cell(f"series-{name}", "series", label, design, MACHINE_SCHEDULE, _MACHINES, tasks=10)
        for name, label in [
            ("attention", "wide head on dual attention"),
            ("convolution", "wide head on convolutions"),
        ]
        for design in [default_design(name, (WINDOW,))]
    ),
]
CELLS = {cell.name: cell for cell in _ALL}
