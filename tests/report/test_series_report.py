import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from wonted import Detector
from wonted.arrays import runs
from wonted.errors import WontedError
from wonted.incident import SeriesIncident
from wonted.reading.series import Series
from wonted.report.charts import channel_charts
from wonted.report.drawing import GRID, line
from wonted.result import Finding, Judged, Status
from wonted.series.result import SeriesResult

MARKUP = '<img src=x> $a^{ & "温度"'


def judged(scores, task="pump", channels=("Flow",), step="1s", maps=None):
    """A task's share of a result, with an incident for each run of alarms."""
    rows = len(scores)
    values = np.random.default_rng(0).normal(size=(rows, len(channels)))
    times = step and pd.date_range("2025-03-03", periods=rows, freq=step, unit="ns").to_numpy(
        copy=True
    )
    off = np.zeros(rows, bool)
    series = Series(
        values, channels, np.array([0]), off, np.arange(rows), pd.RangeIndex(rows), times
    )
    findings = [
        Finding(
            SeriesIncident(
                task=task,
                kind="unusual",
                peak=scores[start:stop].max(),
                reason=f"{channels[0]}: higher than taught from row {start}",
                start_row=start,
                stop_row=stop,
                channels=channels,
            ),
            slice(start, stop),
        )
        for start, stop in runs(scores >= 1).tolist()
    ]
    return Judged(
        task,
        "nearest",
        series,
        scores,
        findings,
        lambda _, at: -values[at, 0],
        lambda *_: maps or {},
    )


def result_of(*parts):
    scores = np.concatenate([part.scores for part in parts])
    off = np.concatenate([part.series.off for part in parts])
    return SeriesResult(
        scores=scores,
        incidents=[finding.incident for part in parts for finding in part.findings],
        tasks=pd.Categorical.from_codes(np.zeros(len(scores), int), ["any"]),
        status_codes=np.select([off, np.isnan(scores)], [Status.OFF, Status.NO_DATA]),
        index=pd.RangeIndex(len(scores)),
        channel_scores=pd.DataFrame(),
        parts=parts,
    )


def scores_with(peaks, rows=2000):
    scores = np.random.default_rng(1).uniform(0, 0.9, rows)
    scores[list(peaks)] = list(peaks.values())
    return scores


def points(path):
    return np.array(re.findall(r"(\d+),(\d+)", path), int).reshape(-1, 2)


@pytest.fixture
def written(tmp_path):
    def write(*parts):
        result_of(*parts).report(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


@pytest.mark.parametrize("rows", [3, 999, 1001, 1_000_003])
@pytest.mark.parametrize("share", [0, 0.37, 1])
@pytest.mark.parametrize("spike", [0.0, 1.0])
def test_a_line_keeps_a_spike_of_one_row(rows, share, spike):
    heights, row = np.full(rows, 0.5), round(share * (rows - 1))
    heights[row] = spike
    [(x, y)] = [(x, y) for x, y in points(line(heights, 1000)) if y != GRID / 2]
    assert y == GRID * (1 - spike)
    assert x == pytest.approx(GRID * (row + 0.5) / rows, abs=1.5)


def test_a_steady_fall_is_drawn_without_teeth():
    assert np.all(np.diff(points(line(np.linspace(1, 0, 900), 100))[:, 1]) > 0)


def test_a_line_does_not_bridge_missing_rows():
    assert line(np.array([0, 1, np.nan, np.nan, 0.5]), 100) == "M100,1000 300,0h0M900,500h0"


def test_a_million_rows_and_thousands_of_incidents_stay_under_2_mb(written):
    rng = np.random.default_rng(2)
    scores = scores_with(dict.fromkeys(range(50, 1_000_000, 200), 1.5), rows=1_000_000)
    scores[rng.integers(0, len(scores), 5000) | 1] = np.nan
    scores[999_850] = 900
    maps = {f"map {n}": tuple(rng.random((2, 400, 400))) for n in range(9)}
    channels = tuple(f"{'long name ' * 25}{n}" for n in range(4))
    page = written(judged(scores, channels=channels, maps=maps))
    assert len(page.encode()) < 2_000_000
    assert "worst 500 of 5,000 incidents" in page
    assert 'id="incident-5000"' in page


def test_many_tasks_stay_under_2_mb_with_the_worst_drawn(written):
    parts = [judged(scores_with({700: 2.0 + n}), task=f"pump {n}") for n in range(600)]
    page = written(*parts)
    assert len(page.encode()) < 2_000_000
    assert "<h3>pump 599</h3>" in page
    assert "worst 12 of 600 tasks" in page


def test_a_rare_kind_of_incident_is_not_crowded_out(written):
    part = judged(scores_with(dict.fromkeys(range(0, 2000, 2), 9.0)))
    stuck = replace(part.findings[-1].incident, kind="stuck", peak=1.0, reason="Flow: stuck")
    findings = [*part.findings[:-1], replace(part.findings[-1], incident=stuck)]
    assert "<p>Flow: stuck</p>" in written(replace(part, findings=findings))


def test_no_judged_row_is_not_an_all_clear(written):
    page = written(judged(np.full(50, np.nan)))
    assert "not an all-clear" in page
    assert "50 rows: no data" in page


@pytest.mark.parametrize("step", [None, "1us", "1ms", "7s", "1h", "30D"])
@pytest.mark.parametrize("rows", [1, 2, 90, 2000])
@pytest.mark.filterwarnings("error")
def test_any_rate_and_length_is_drawn(written, step, rows):
    page = written(judged(scores_with({rows // 2: 3.0}, rows), step=step))
    assert 'id="incident-1"' in page
    assert rows < 90 or page.count('class="across"') >= 4


def test_times_are_shown_in_the_zone_of_the_input(written):
    part = judged(scores_with({60: 3.0}, rows=300), step="1min")
    page = written(replace(part, series=replace(part.series, zone="Asia/Tokyo")))
    assert "2025-03-03 10:00:00" in page
    assert ">13:00</span>" in page


def test_a_gap_in_time_is_marked_with_when_the_rows_go_on(written):
    part = judged(scores_with({}, rows=48), step="1h")
    part.series.times[24:] += np.timedelta64(6, "D")
    page = written(replace(part, series=replace(part.series, starts=np.array([0, 24]))))
    assert "gap in time" in page
    assert re.search(r'left: 51.0%">10 Mar<', page)


@pytest.mark.parametrize(("rows", "panels", "enlarged"), [(0, 0, 0), (10, 1, 1), (100, 1, 0)])
def test_a_taught_stretch_may_be_short_or_absent(written, rows, panels, enlarged):
    part = replace(judged(scores_with({500: 3.0})), nearest_taught=lambda *_: np.zeros(rows))
    page = written(part)
    assert (page.count("Nearest normal stretch"), page.count("drawn wider")) == (panels, enlarged)


def test_an_unwritable_path_is_named(tmp_path):
    with pytest.raises(WontedError, match="absent"):
        result_of(judged(scores_with({}))).report(tmp_path / "absent" / "report.html")


def test_the_page_in_a_browser(page, tmp_path):
    scores = scores_with({500: 3.0, 1500: 1e9})
    scores[100:130] = scores[900:1000] = np.nan
    part = judged(scores, MARKUP, (MARKUP, "Flow"), maps={MARKUP: (np.eye(9), np.ones((9, 9)))})
    part.series.off[900:1000] = True
    part.series.values[40:45, 1] = np.nan
    replace(result_of(part), notes=(MARKUP,)).report(tmp_path / "report.html")
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())

    assert fetched == [page.url]
    assert page.inner_text("h1") == page.inner_text(".notes li") == MARKUP
    assert page.inner_text("#incident-1 figcaption") == MARKUP
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [9] * 4
    assert page.locator("#incidents .pill").all_inner_texts() == ["medium", "high"]
    assert page.locator("#gaps .reason").all_inner_texts() == ["machine off", "no data"]
    assert "Flow has no value in 5 rows" in page.inner_text("#unjudged")

    chart = page.locator(".scores svg").bounding_box()
    threshold = page.locator(".scores .threshold").bounding_box()["y"] - chart["y"]
    drawn = points(page.get_attribute(".scores .line", "d"))
    over = drawn[drawn[:, 1] / GRID < threshold / chart["height"]]
    assert over[:, 0].tolist() == [250, 750]

    page.click(".badge >> nth=1")
    assert page.url.endswith("#incident-2")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_running_total_is_drawn_by_its_rate():
    rates = np.random.default_rng(0).normal(10, 0.1, 3000)
    rates[2000:2100] += 5
    detector, total = Detector(), pd.DataFrame({"kWh": rates.cumsum()})
    detector.learn("meter", total[:1000])
    [part] = detector.check(total).parts
    here, _ = channel_charts(part, part.findings[0], "kWh")
    assert all(9 <= float(tick.label) <= 16 for tick in here.up)
