"""Each feature: set up at a size, it yields its work and a way to time its floor."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import wonted
from benchmarks.features import floors
from benchmarks.features.inputs import mill, saved, washers
from benchmarks.live.plant import served
from wonted import Detector

TAUGHT, SHOTS, BLOCK = 5000, 10, 1000

Ready = Iterator[tuple[Callable[[], object], Callable[[], float] | None]]


class Feature(NamedTuple):
    what: str
    size: int
    """The small one."""
    set_up: Callable[[int], Ready]
    floor: str = ""


def taught(method: str = "nearest") -> Detector:
    detector = Detector("wonted.db")
    detector.learn("mill", mill(TAUGHT, 0), method=method)
    return detector


def faulty_file(rows: int) -> Path:
    return saved(mill(rows, 1, faults=True), Path("today.csv"))


def command(*arguments: object) -> Callable[[], object]:
    line = [Path(sys.executable).with_name("wonted"), *map(str, arguments)]
    return partial(subprocess.run, line, capture_output=True, check=True)


def learn(rows: int, method: str = "nearest") -> Ready:
    table = mill(rows, 0)
    floor = partial(floors.searching, rows, rows) if method == "nearest" else None
    yield lambda: Detector().learn("mill", table, method=method), floor


def check(rows: int, method: str = "nearest") -> Ready:
    floor = partial(floors.searching, rows, TAUGHT) if method == "nearest" else None
    yield partial(taught(method).check, mill(rows, 1, faults=True)), floor


def scan(rows: int) -> Ready:
    yield partial(wonted.scan, mill(rows, 1, True)), partial(floors.searching, 2 * rows, rows)


def stream(rows: int) -> Ready:
    detector, table = taught(), mill(rows, 1, faults=True)

    def push() -> None:
        live = detector.stream("mill")
        for first in range(0, rows, BLOCK):
            live.push(table[first : first + BLOCK])

    yield push, partial(floors.searching, rows, TAUGHT)


def report(rows: int) -> Ready:
    result = taught().check(file := faulty_file(rows))
    yield partial(result.report, "today.html"), partial(floors.reading, file)


def evaluate(rows: int) -> Ready:
    table = mill(rows, 1, faults=True)
    yield partial(wonted.evaluate, table, teach_rows=4000), partial(floors.searching, rows, 4000)


def teach_and_undo(rows: int) -> Ready:
    detector, false_alarm = Detector("wonted.db"), mill(200, 1)
    detector.learn("mill", mill(rows, 0))

    def both() -> None:
        detector.learn("mill", false_alarm)
        detector.undo("mill")

    yield both, partial(floors.searching, 2 * rows, rows)


def open_store(tasks: int) -> Ready:
    with Detector("wonted.db") as detector:
        for number in range(tasks):
            detector.learn(f"mill {number}", mill(200, number))
    yield lambda: Detector("wonted.db").check(mill(200, 1), "mill 0"), None


def learn_command(rows: int) -> Ready:
    file = saved(mill(rows, 0), Path("healthy.csv"))
    # A lesson that a store has is not learned again.
    stores = (f"{number}.db" for number in count())
    floor = partial(floors.starting_and_reading, file)
    yield lambda: command("learn", "mill", file, "--store", next(stores))(), floor


def check_command(rows: int, *options: str) -> Ready:
    taught()
    file = faulty_file(rows)
    yield command("check", file, *options), partial(floors.starting_and_reading, file)


def check_over_http(rows: int) -> Ready:
    taught()
    body = {"content": faulty_file(rows).read_bytes(), "headers": {"Content-Type": "text/csv"}}
    with served(Path("wonted.db")) as (client, _):
        floor = partial(floors.searching, rows, TAUGHT)
        yield lambda: client.post("/check", **body).raise_for_status(), floor


def learn_photos(photos: int) -> Ready:
    good = washers(Path("good"), photos, 0)
    yield lambda: Detector().learn("washer", good), partial(floors.embedding, photos)


def new_washers(photos: int, method: str = "nearest") -> Path:
    Detector("wonted.db").learn("washer", washers(Path("good"), SHOTS, 0), method=method)
    return washers(Path("new"), photos, SHOTS)


def check_photos(photos: int, method: str = "nearest") -> Ready:
    new = new_washers(photos, method)
    yield partial(Detector("wonted.db").check, new), partial(floors.embedding, photos)


def check_photos_command(photos: int) -> Ready:
    yield command("check", new_washers(photos)), partial(floors.embedding, photos)


def check_photos_over_http(photos: int) -> Ready:
    files = [("files", (file.name, file.read_bytes())) for file in new_washers(photos).iterdir()]
    with served(Path("wonted.db")) as (client, _):
        floor = partial(floors.embedding, photos)
        yield lambda: client.post("/check", files=files).raise_for_status(), floor


SEARCH, READ, START = "search", "read", "start and read"
FEATURES = {
    "learn": Feature("`learn`", 20_000, learn, SEARCH),
    "check": Feature("`check`", 50_000, check, SEARCH),
    "scan": Feature("`scan`", 20_000, scan, SEARCH),
    "stream": Feature("A stream, in blocks of 1,000", 20_000, stream, SEARCH),
    "report": Feature("A report", 50_000, report, READ),
    "evaluate": Feature("`evaluate`", 50_000, evaluate, SEARCH),
    "undo": Feature("A short lesson and its `undo`", 20_000, teach_and_undo, SEARCH),
    "open": Feature("Open a store and check 200 rows (tasks)", 30, open_store),
    "learn-command": Feature("`wonted learn`", 20_000, learn_command, START),
    "check-command": Feature("`wonted check`", 50_000, check_command, START),
    "scores-command": Feature(
        "`wonted check --scores`", 50_000, lambda n: check_command(n, "--scores", "s.csv"), START
    ),
    "http": Feature("`POST /check`, a CSV file", 50_000, check_over_http, SEARCH),
    **{
        f"{verb.__name__}-{method}": Feature(
            f"`{verb.__name__}`, {method}", size, partial(verb, method=method)
        )
        for method in ("dcdetector", "arcade")
        for verb, size in ((learn, 2000), (check, 20_000))
    },
    "learn-photos": Feature("`learn` (photos)", 5, learn_photos, "backbone"),
    "check-photos": Feature("`check` (photos)", 10, check_photos, "backbone"),
    "photos-command": Feature("`wonted check` (photos)", 10, check_photos_command, "backbone"),
    "photos-http": Feature("`POST /check` (photos)", 10, check_photos_over_http, "backbone"),
    "check-photos-arcade": Feature(
        "`check`, arcade (photos)", 10, partial(check_photos, method="arcade"), "backbone"
    ),
}
