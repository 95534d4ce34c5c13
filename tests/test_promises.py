"""What holds for every method and both kinds of data. A method joins by being in the table."""

import pickle
import runpy
import shutil
import sqlite3
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.signals import FAULT, faulty, machine, overlapping
from wonted import Detector, WontedError
from wonted.demo.parts import photographs
from wonted.methods import method_names

EXAMPLE = Path(__file__).parents[1] / "examples" / "envelope.py"
# Options that make a method quick enough to be taught many times over.
QUICK = {
    ("dcdetector", "series"): {"window": 12, "width": 8, "layers": 1},
    ("nearest", "images"): {"resolution": 112},
}


@dataclass(frozen=True)
class Case:
    method: str
    kind: str

    def __str__(self):
        return f"{self.method}-{self.kind}"

    def teach(self, detector, task, examples):
        options = QUICK.get((self.method, self.kind), {})
        return detector.learn(task, examples, method=self.method, **options)

    def normal(self, seed=0):
        return machine(600, seed) if self.kind == "series" else parts("washer", 4, 10 * seed)

    def other(self):
        return machine(400, 7)["Flow"] ** 3 if self.kind == "series" else parts("board", 2)

    def new(self):
        if self.kind == "series":
            return faulty()
        return [*parts("washer", 2, 100), *parts("washer", 1, 200, "hole")]


parts = cache(photographs)
SERIES = [Case(method, "series") for method in [*method_names("series"), EXAMPLE.stem]]
IMAGES = [Case(method, "images") for method in method_names("images")]
every_case = pytest.mark.parametrize("case", SERIES + IMAGES, ids=str)
series_cases = pytest.mark.parametrize("case", SERIES, ids=str)
image_cases = pytest.mark.parametrize("case", IMAGES, ids=str)


@pytest.fixture(autouse=True)
def _with_the_example_method():
    runpy.run_path(str(EXAMPLE))


@pytest.fixture(scope="session")
def taught_once(tmp_path_factory):
    @cache
    def teach(case):
        path = tmp_path_factory.mktemp("taught") / "plant.db"
        with Detector(path) as detector:
            case.teach(detector, "a", case.normal())
            return path, detector.check(case.new(), "a")

    return teach


@pytest.fixture
def store(case, taught_once, tmp_path):
    return shutil.copy(taught_once(case)[0], tmp_path)


@pytest.fixture
def detector(store):
    return Detector(store)


@pytest.fixture
def first(case, taught_once):
    """The result of checking the new examples straight after the first lesson."""
    return taught_once(case)[1]


def scores(detector, case):
    return detector.check(case.new(), "a").scores


@series_cases
def test_a_plain_fault_is_found_and_blamed(first):
    (incident,) = overlapping(first.incidents, FAULT)
    assert incident.channels[0] == "Pressure"
    assert first.alarms[FAULT].mean() > 0.9
    assert not first.alarms[:300].any()


@image_cases
def test_a_plain_defect_scores_highest(first):
    assert first.scores.argmax() == 2


@series_cases
@pytest.mark.parametrize("labels", [0, np.arange(600) % 2], ids=["healthy", "no use"])
def test_labels_are_never_learned_from(case, first, labels):
    detector = Detector()
    case.teach(detector, "a", case.normal().assign(label=labels))
    assert_array_equal(scores(detector, case), first.scores)


@series_cases
def test_a_score_depends_only_on_the_rows_around_it(case, detector, first):
    changed = case.new()
    changed.iloc[1300:] *= 50
    longer = pd.concat([changed, machine(3000, 5)[1500:]])
    assert_allclose(detector.check(longer).scores[:800], first.scores[:800], rtol=1e-4, atol=1e-4)


@image_cases
def test_a_photo_scores_the_same_alone(case, detector, first):
    alone = [detector.check(photo, "a").scores[0] for photo in case.new()]
    assert_allclose(alone, first.scores, rtol=1e-4)


@series_cases
def test_chunks_of_a_long_input_leave_no_trace(case, detector, monkeypatch):
    long = faulty(12_000)
    whole = detector.check(long).scores
    monkeypatch.setattr("wonted.series.model.CHUNK_CELLS", 1)
    assert_allclose(detector.check(long).scores, whole, rtol=1e-4, atol=1e-4)


@series_cases
@pytest.mark.parametrize("seed", range(2))
def test_stream_equals_batch(case, detector, seed):
    rows = faulty(2600)
    rows.iloc[1000:1003, 0] = rows.iloc[1400:1450, 2] = np.nan
    rows = rows.drop(rows.index[2000:2100])
    cuts = np.unique(np.random.default_rng(seed).integers(1, len(rows), 12)).tolist()
    stream = detector.stream("a")
    pieces = [stream.push(rows[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    pieces.append(stream.close())

    def outline(incidents):
        return sorted((i.start_row, i.stop_row, i.kind, i.channels) for i in incidents)

    batch = detector.check(rows)
    assert_allclose(np.concatenate([p.scores for p in pieces]), batch.scores, rtol=1e-4, atol=1e-4)
    assert outline(i for piece in pieces for i in piece.incidents) == outline(batch.incidents)


@pytest.mark.parametrize("case", [c for c in SERIES + IMAGES if c.method != "arcade"], ids=str)
def test_another_task_changes_no_score(case, detector, first):
    case.teach(detector, "b", case.other())
    assert_array_equal(scores(detector, case), first.scores)


@every_case
def test_undo_and_forget_are_exact(case, detector, first):
    case.teach(detector, "a", case.new())
    assert not np.array_equal(scores(detector, case), first.scores)
    case.teach(detector, "b", case.other())
    detector.undo("a")
    detector.forget("b")
    assert_array_equal(scores(detector, case), first.scores)


@every_case
def test_a_store_gives_the_same_scores_reopened_or_relearned(case, store, first, monkeypatch):
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    assert_array_equal(scores(Detector(store), case), first.scores)
    monkeypatch.undo()
    with sqlite3.connect(store) as connection:
        connection.execute("UPDATE learned SET version = 'older'")
    assert_array_equal(scores(Detector(store), case), first.scores)


@series_cases
def test_column_order_does_not_change_scores(case, detector, first):
    assert_array_equal(detector.check(case.new().iloc[:, ::-1]).scores, first.scores)


@series_cases
def test_units_do_not_change_scores(case, first):
    gain, offset = [1000, 1e-9, 1.8], [0, 0, 1e6]
    detector = Detector()
    case.teach(detector, "a", case.normal() * gain + offset)
    rescaled = detector.check(case.new() * gain + offset).scores
    assert_allclose(rescaled, first.scores, rtol=1e-3, atol=1e-3)


@series_cases
def test_rows_without_data_are_reported(case, detector):
    rows = machine(600, 3)
    rows.iloc[200:260] = np.nan
    result = detector.check(rows)
    assert set(result.status[200:260]) == {"no_data"}
    assert_array_equal(np.isnan(result.scores), result.status != "judged")
    assert [(i.kind, i.start_row, i.stop_row) for i in result.incidents] == [("no_data", 200, 260)]


@image_cases
def test_a_broken_photo_is_reported(case, detector, tmp_path):
    case.new()[0].save(tmp_path / "good.png")
    (tmp_path / "torn.png").write_bytes((tmp_path / "good.png").read_bytes()[:200])
    result = detector.check([tmp_path / "good.png", tmp_path / "torn.png"], "a")
    assert list(result.status) == ["judged", "unreadable"]
    assert "unreadable" in [incident.kind for incident in result.incidents]


@every_case
def test_a_failed_lesson_changes_nothing(case, detector, store, first):
    unusable = case.normal()[:5] if case.kind == "series" else "missing.png"
    with sqlite3.connect(store) as connection:
        before = list(connection.iterdump())
        with pytest.raises(WontedError):
            detector.learn("a", unusable, method=case.method, replace=True)
        assert list(connection.iterdump()) == before
    assert_array_equal(scores(detector, case), first.scores)
