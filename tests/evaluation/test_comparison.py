from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tests.signals import machine as healthy_rows
from wonted import Detector, WontedError, register_method
from wonted.evaluation import evaluate
from wonted.evaluation.metrics import tolerance_of, vus_pr
from wonted.methods.protocol import Context, Learned

TAUGHT = 1000
FIGURES = ["vus_pr", "auroc", "f1", "faults_found", "false_incidents"]


@dataclass(frozen=True)
class Distance:
    """A researcher's method: how far each value is from the taught centre."""

    most_channels: int = 9
    version = 1
    context = Context(before=0, after=0, stride=1)

    def learn(self, lessons):
        if lessons[0].examples[0].shape[1] > self.most_channels:
            raise RuntimeError("too wide")
        held_out = {
            lesson.task: [*map(self, lesson.examples)] for lesson in lessons if lesson.first
        }
        return Learned({}, held_out)

    def scorer(self, state):
        return self

    def __call__(self, segment):
        return np.abs(segment)


@pytest.fixture(autouse=True)
def _with_a_researchers_method():
    register_method("distance", Distance)


def labelled(seed=0, label="label"):
    """A wave with a plain fault in rows 1500:1600."""
    rows = np.arange(2500)
    faulty = (rows >= 1500) & (rows < 1600)
    flow = np.sin(rows / 8) + np.random.default_rng(seed).normal(0, 0.1, len(rows)) + 30 * faulty
    time = pd.date_range("2025-03-03", periods=len(rows), freq="min")
    return pd.DataFrame({"time": time, "Flow": flow, label: faulty.astype(int)})


def test_methods_stand_beside_the_controls():
    summary = evaluate(labelled(), ["nearest", "distance"], teach_rows=TAUGHT).summary()
    assert list(summary.index) == ["nearest", "distance", "random", "always alarm"]
    assert summary["vus_pr"].iloc[:2].min() > 0.9
    assert summary.loc["random", "auroc"] == pytest.approx(0.5, abs=0.1)
    assert summary.loc["random", "healthy_flagged"] == pytest.approx(100 / 1500, abs=0.02)
    assert summary.loc["always alarm", "f1"] == 200 / 1600
    assert summary["faults_found"].tolist() == [1] * 4
    assert summary["healthy_rows"].tolist() == [1400] * 4


@pytest.mark.parametrize("rank_taught", [False, True])
def test_the_figure_is_that_of_the_detector(rank_taught):
    frame, detector = labelled(), Detector()
    frame.loc[2000:2100, "label"] = 1
    detector.learn("pump", frame[:TAUGHT])
    rows = slice(0 if rank_taught else TAUGHT, None)
    scores = detector.check(frame).scores
    expected = vus_pr(frame["label"][rows], scores[rows], tolerance_of(frame["Flow"]))
    assert (
        evaluate(frame, teach_rows=TAUGHT, rank_taught=rank_taught).files["vus_pr"][0] == expected
    )


@pytest.mark.parametrize("taught", [{"teach_rows": TAUGHT}, {"normal": labelled(1)[:TAUGHT]}])
def test_a_label_column_of_any_name_is_never_a_channel(taught):
    frame = labelled(label="Broken")
    assert evaluate(frame, "distance", labels="Broken", most_channels=1, **taught).failures.empty


def test_an_events_file_gives_the_figures_of_a_label_column(tmp_path):
    frame = labelled()
    frame.drop(columns="label").to_csv(tmp_path / "pump.csv", index=False)
    frame[:TAUGHT].to_csv(tmp_path / "normal.csv", index=False)
    events = pd.DataFrame({"start": [frame["time"][1500]], "end": [frame["time"][1600]]})
    events.to_csv(tmp_path / "events.csv", index=False)
    normal = tmp_path / "normal.csv"
    by_events = evaluate(tmp_path, "distance", normal=normal, labels=tmp_path / "events.csv")
    by_column = evaluate(frame, "distance", normal=normal)
    pd.testing.assert_frame_equal(by_events.files[FIGURES], by_column.files[FIGURES])


def test_rows_out_of_order_keep_their_labels():
    frame, normal = labelled(), labelled(1)[:TAUGHT]
    forward, back = (evaluate(f, "distance", normal=normal).files for f in (frame, frame[::-1]))
    pd.testing.assert_frame_equal(forward[FIGURES], back[FIGURES])


def test_one_bad_file_does_not_lose_the_rest(tmp_path):
    (tmp_path / "deep").mkdir()
    labelled().to_csv(tmp_path / "deep" / "good.CSV", index=False)
    labelled().drop(columns="label").to_csv(tmp_path / "unlabelled.csv", index=False)
    for name in ("empty.csv", "._hidden.csv", "notes.md"):
        (tmp_path / name).touch()
    evaluation = evaluate(tmp_path, "distance", teach_rows=TAUGHT)
    failed = [str(tmp_path / name) for name in ("empty.csv", "unlabelled.csv")]
    assert evaluation.failures["file"].tolist() == failed
    assert evaluation.summary()["files"].tolist() == [1, 1, 1]


def test_methods_are_summarised_on_the_same_files():
    tables = {"narrow": labelled(), "wide": labelled().assign(Other=labelled(1)["Flow"])}
    evaluation = evaluate(
        tables, {"nearest": {}, "distance": {"most_channels": 1}}, teach_rows=TAUGHT
    )
    [(file, method, error)] = evaluation.failures.to_numpy()
    assert (file, method) == ("wide", "distance")
    assert error.startswith(f"RuntimeError in {__file__}")
    assert set(evaluation.summary()["files"]) == {1}


def test_a_file_without_a_fault_counts_for_alarms_alone():
    faulty = labelled()
    one = evaluate(faulty, "distance", teach_rows=TAUGHT).summary()
    both = evaluate([faulty, faulty[:1400]], "distance", teach_rows=TAUGHT).summary()
    pd.testing.assert_series_equal(one["vus_pr"], both["vus_pr"])
    assert set(both["healthy_rows"] - one["healthy_rows"]) == {400}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"teach_rows": None}, "Say what is normal"),
        ({"normal": labelled()}, "Say what is normal"),
        ({"teach_rows": -5}, "more than 0"),
        ({"teach_rows": 2500}, "no rows after the 2,500"),
        ({"shots": 3}, "for folders of images"),
        ({"by": "machine"}, "one machine per table"),
        ({"methods": ["nearest", "neerest"]}, 'no method "neerest"'),
        ({"methods": "absent.module:Method"}, "cannot be imported"),
        ({"methods": "random"}, "is a control"),
        ({"methods": []}, "no method to evaluate"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(arguments, message):
    with pytest.raises(WontedError, match=message):
        evaluate(labelled(), **{"teach_rows": TAUGHT} | arguments)


@pytest.mark.parametrize("given", [".", "bottle"])
def test_the_mvtec_layout_is_taken_for_images(tmp_path, given):
    (tmp_path / "bottle/train/good").mkdir(parents=True)
    with pytest.raises(WontedError, match="Use --shots alone"):
        evaluate(tmp_path / given, teach_rows=TAUGHT)


def test_files_that_are_faulty_throughout_are_measured_against_the_healthy_ones():
    unseen, healthy = (healthy_rows(600, seed).assign(label=int(seed == 1)) for seed in (1, 2))
    summary = evaluate([unseen, healthy], normal=healthy_rows()).summary()
    assert summary.loc["nearest", ["faults_found", "event_f1"]].tolist() == [0, 0]
    assert summary["vus_pr"].max() < 0.8
    assert summary.loc["random", "f1"] == pytest.approx(0.5, abs=0.1)
    assert summary.loc["always alarm", "event_f1"] == 0
    assert (
        evaluate([unseen], normal=healthy_rows()).summary()[["vus_pr", "f1"]].isna().all(axis=None)
    )
