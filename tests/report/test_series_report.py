import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.report.conftest import serious_findings
from tests.signals import faulty, machine
from wonted import Detector, scan
from wonted.arrays import runs
from wonted.errors import WontedError
from wonted.incident import SeriesIncident
from wonted.reading.series import Series
from wonted.report.axes import row_ticks
from wonted.report.charts import channel_charts
from wonted.report.drawing import HEIGHT, area, line
from wonted.result import Finding, Judged, Status
from wonted.series.result import SeriesResult

MARKUP = '<img src=x> $a^{ & "温度"'
GAP = machine().index[500:700]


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
        expected_band=lambda _, at: (values[at, 0] - 1, values[at, 0] + 1),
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
    pieces = [re.findall(r"-?\d+", piece.removesuffix("h0")) for piece in path.split("M")[1:]]
    return np.concatenate([np.array(each, int).reshape(-1, 2).cumsum(axis=0) for each in pieces])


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
    [(x, y)] = [(x, y) for x, y in points(line(heights, 1000)) if y != HEIGHT / 2]
    assert y == HEIGHT * (1 - spike)
    assert (x + 0.5) / min(rows, 1000) == pytest.approx((row + 0.5) / rows, abs=0.0015)


def test_a_steady_fall_is_drawn_without_teeth():
    assert np.all(np.diff(points(line(np.linspace(1, 0, 180), 20))[:, 1]) > 0)


def test_a_line_does_not_bridge_missing_rows():
    assert line(np.array([0, 1, np.nan, np.nan, 0.5]), 100) == "M0 200l1-200h0M4 100h0"
    edge = np.array([0, 0, np.nan, np.nan, 0, 0])
    assert area(edge, edge + 1, 100).count("z") == 2


def test_a_million_rows_stay_under_5_mb_with_a_chart_for_each_of_500_incidents(written):
    rng = np.random.default_rng(2)
    scores = scores_with({}, rows=1_000_000)
    scores[rng.integers(0, len(scores), 5000)] = np.nan
    scores.reshape(500, -1)[:, 500:800] = 1.5
    maps = {f"map {n}": tuple(rng.random((2, 400, 400))) for n in range(9)}
    channels = tuple(f"{'long name ' * 3}{n}" for n in range(6))
    page = written(judged(scores, channels=channels, maps=maps))
    assert len(page.encode()) < 5_000_000
    assert len(re.findall(r'id="incident-\d+">\s*<figure', page)) == 500


def test_thousands_of_incidents_are_counted_and_the_worst_is_first(written):
    scores = scores_with(dict.fromkeys(range(0, 10_000, 2), 1.5) | {9998: 900}, rows=10_000)
    page = written(judged(scores))
    assert "worst 1,000 of 5,000 incidents" in page
    assert "only 500 of them open to charts" in page
    assert re.search(r'id="incident-(\d+)"', page)[1] == "5000"


def test_each_incident_opens_with_all_its_channels_and_drop_outs_come_last(written):
    channels = tuple(f"tag {n}" for n in range(38))
    part = judged(scores_with({100 * n: 1.0 + n for n in range(1, 13)}), channels=channels)
    lost = replace(part.findings[-1].incident, kind="no_data", peak=np.nan)
    findings = [*part.findings[:-1], replace(part.findings[-1], incident=lost)]
    page = written(replace(part, findings=findings))
    assert [*map(int, re.findall(r'id="incident-(\d+)"', page))] == [*range(11, 0, -1), 12]
    assert page.count("<b>tag 37</b>") == 12
    assert "To keep this file small" not in page
    assert "rows 300:301" in page
    assert f"<td>{part.series.values[300, 0]:.7g}" in page


def test_every_machine_is_listed_by_its_own_name_with_the_worst_first(written):
    peaks = [0.95, *range(2, 150)]
    parts = [judged(scores_with({70: n}, 200), task=f"hall/A%2F{n}") for n in peaks]
    page = written(*parts)
    names = re.findall(r"<b>(hall.*?)</b>", page.partition("Incidents, worst")[0])
    assert "only the first 100 open to a chart" in page
    assert names == [f"hall/A/{n}" for n in peaks[::-1]]


def test_a_rare_kind_of_incident_is_not_crowded_out(written):
    part = judged(scores_with(dict.fromkeys(range(0, 2000, 2), 9.0)))
    stuck = replace(part.findings[-1].incident, kind="stuck", peak=1.0, reason="Flow: stuck")
    findings = [*part.findings[:-1], replace(part.findings[-1], incident=stuck)]
    assert 'id="incident-1000"' in written(replace(part, findings=findings))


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
    assert re.search(r'left:51.0%">10 Mar<', page)


@pytest.mark.parametrize("gap", ["5h", "9D"])
def test_each_tick_names_the_time_of_the_row_that_it_stands_on(gap):
    series = judged(scores_with({}, rows=3600)).series
    series.times[1500:] += pd.Timedelta(gap).to_timedelta64()
    ticks = row_ticks(series, slice(0, 3600))
    assert len(ticks) >= 3
    assert all(label == f"{series.time_at(int(at * 3600)):%d %b %H:%M}" for at, label in ticks)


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
    assert page.locator("#incidents .pill").all_inner_texts() == ["high", "medium"]
    assert page.locator("#gaps .why").all_inner_texts() == ["machine off", "no data"]
    assert "Flow has no value in 5 rows" in page.inner_text("#unjudged")

    chart = page.locator(".scores svg").bounding_box()
    threshold = page.locator(".scores .threshold").bounding_box()["y"] - chart["y"]
    drawn = points(page.get_attribute(".scores .line", "d"))
    over = drawn[drawn[:, 1] / HEIGHT < threshold / chart["height"]]
    assert over[:, 0].tolist() == [250, 750]

    page.click(".badge >> nth=1")
    assert page.url.endswith("#incident-2")
    assert serious_findings(page) == []
    for media, width in (("screen", 380), ("print", 718)):  # a phone, and A4 within its margins
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        reason = page.locator(".reason").first.bounding_box()
        assert width / 2 < reason["x"] + reason["width"] <= width


def test_a_running_total_is_drawn_by_its_rate():
    rates = np.random.default_rng(0).normal(10, 0.1, 3000)
    rates[2000:2100] += 5
    detector, total = Detector(), pd.DataFrame({"kWh": rates.cumsum()})
    detector.learn("meter", total[:1000])
    [part] = detector.check(total).parts
    here, _ = channel_charts(part, part.findings[0], "kWh")
    assert all(9 <= float(tick.label) <= 16 for tick in here.up)
    band, drawn = points(here.areas["expected"]), points(here.line)
    assert drawn[:, 1].min() < band[:, 1].min() < drawn[0, 1] < band[:, 1].max()


def test_a_scan_judges_the_others_where_one_machine_has_no_values():
    machines = {"A/1": faulty(), "B": machine(300) * np.nan, "C": machine().drop(index=GAP)}
    result = scan(pd.concat(machines, names=["unit"]).reset_index(), by="unit")
    assert {(each.task, each.kind) for each in result.incidents} >= {
        ("A/1", "unusual"),
        ("B", "no_data"),
    }
    assert len(result.scores) == sum(map(len, machines.values()))
    assert any(note.startswith("B: Not judged.") for note in result.notes)
    assert re.search(r"<b>B</b>\s*<span class=\"pill medium", result.page())


def test_a_note_names_its_machine():
    def table(second):
        return pd.concat({"A": machine(), "B/2": second}, names=["unit"]).reset_index()

    detector = Detector()
    detector.learn("hall", table(machine()), by="unit")
    [note] = detector.check(table(machine().drop(index=GAP)), "hall").notes
    assert note.startswith("hall/B/2: 1 gap in time")
