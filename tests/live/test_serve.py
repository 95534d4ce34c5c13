import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, Phase, given, settings
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from benchmarks.live.plant import machine, served
from wonted import Detector, cli
from wonted.live.web.app import create_app
from wonted.methods.nearest.series import Nearest

TOKEN = "a token of the tests"
BODIES = {
    "columns": lambda frame: {"json": frame.to_dict("list")},
    "rows": lambda frame: {"json": frame.to_dict("records")},
    "lists": lambda frame: {"json": frame.to_numpy().tolist()},
    "CSV": lambda frame: {"content": frame.to_csv(), "headers": {"Content-Type": "text/csv"}},
    "form": lambda frame: {"files": {"files": ("monday.csv", frame.to_csv(index=False))}},
}


@pytest.mark.parametrize("form", BODIES)
def test_a_check_gives_the_scores_of_python(client, store, faulty, form):
    answer = client.post("/check", **BODIES[form](faulty)).json()
    assert_allclose(answer["scores"], Detector(store).check(faulty).scores, atol=1e-4)
    assert [incident["channels"] for incident in answer["incidents"]] == [["sensor 1"]]


def test_an_option_in_a_form_is_refused_rather_than_passed_over(client, faulty):
    form = BODIES["form"](faulty)
    answer = client.post("/tasks/fan/learn", data={"method": "arcade"}, **form)
    assert answer.status_code == 422
    assert '"method" is not a file' in answer.json()["detail"]


def test_a_task_from_lesson_to_forgetting(client, faulty, events):
    def found():
        return client.post("/check?task=hall/fan", **BODIES["rows"](faulty)).json()["incidents"]

    taught = client.post("/tasks/hall/fan/learn", **BODIES["form"](machine(1000, 2, 5))).json()
    assert taught["lessons"]["hall/fan"]["source"] == "monday.csv"
    [incident] = found()
    assert found() == [incident]
    assert [event.id for event in events] == [incident["id"]]

    exhibit = client.get(f"/incidents/{incident['id']}/exhibit").json()
    marked = exhibit["channels"]["sensor 1"][exhibit["start"] : exhibit["stop"]]
    assert marked == faulty["sensor 1"][incident["start_row"] : incident["stop_row"]].tolist()
    client.post(f"/incidents/{incident['id']}/normal")
    assert found() == []
    assert [each["lesson"] for each in client.get("/incidents").json()["incidents"]] == [2]
    client.post("/tasks/hall/fan/undo")
    assert found() == [incident]
    assert [each["lesson"] for each in client.get("/incidents").json()["incidents"]] == [None]

    client.delete("/tasks/hall/fan")
    assert [task["name"] for task in client.get("/tasks").json()["tasks"]] == ["pump"]
    assert client.get("/incidents").json() == {"incidents": [], "total": 0}


def test_pushed_rows_show_in_the_task_and_the_metrics(client, store, faulty):
    Detector(store).learn("fan", machine(1000, 2, 5))  # as from the command line
    rows = faulty[:420].to_dict("list")
    answers = client.post("/rows", json={"fan": rows, "pump": {"flow": 1}, "kiln": 1}).json()
    assert [event["event"] for event in answers["fan"]["events"]] == ["opened"]
    assert [*answers["pump"], *answers["kiln"]] == ["error", "error"]
    assert client.post("/tasks/fan/rows", json=faulty.iloc[420].to_dict()).json()["rows"] == 421

    shown = client.get("/tasks/fan").json()["scores"]
    assert_allclose(shown, Detector(store).check(faulty[:421], "fan").scores, atol=1e-4)
    metrics = client.get("/metrics").text
    assert 'wonted_open_incidents{task="fan"} 1.0' in metrics
    assert 'wonted_rows_total{task="fan"} 421.0' in metrics
    assert client.post("/tasks/fan/close").json()["events"][0]["event"] == "closed"


def test_a_lesson_under_way_holds_up_no_check_and_no_push(client, faulty, monkeypatch):
    began, may_end, learn = threading.Event(), threading.Event(), Nearest.learn

    def slowly(*arguments):
        began.set()
        may_end.wait(180)
        return learn(*arguments)

    monkeypatch.setattr(Nearest, "learn", slowly)
    with client, ThreadPoolExecutor() as pool:
        learning = pool.submit(client.post, "/tasks/fan/learn", **BODIES["columns"](faulty))
        assert began.wait(180)
        for path in ("/check", "/tasks/pump/rows"):
            assert client.post(path, **BODIES["columns"](faulty)).is_success
        assert not learning.done()
        may_end.set()
        assert learning.result().is_success


def test_a_killed_server_loses_nothing_that_it_acknowledged(store, faulty):
    with served(store) as (client, _):
        client.post("/tasks/fan/learn", **BODIES["columns"](machine(1000, 2, 5)))
        [opened] = client.post("/tasks/fan/rows", **BODIES["rows"](faulty[:420])).json()["events"]
        client.post("/tasks/fan/rows", **BODIES["rows"](faulty[420:422]))
    with served(store) as (client, server):
        events = client.post("/tasks/fan/rows", **BODIES["rows"](faulty[422:])).json()["events"]
        *_, closed = events + client.post("/tasks/fan/close").json()["events"]
        server.terminate()
        assert server.wait() == 0
    [checked] = Detector(store).check(faulty, "fan").incidents
    assert closed["event"] == "closed"
    assert (closed["id"], closed["stop_row"]) == (opened["id"], checked.stop_row)


@pytest.mark.parametrize(
    ("path", "request_", "status", "cause"),
    [
        ("/check", {"json": {"flow": [1, 2]}}, 422, 'no column "sensor 0"'),
        ("/check", {"json": {"sensor 0": [[1]]}}, 422, "holds no rows"),
        ("/check", {"content": "{", "headers": {"Content-Type": "application/json"}}, 422, "JSON"),
        ("/check", {"content": "1,2"}, 415, "Content-Type"),
        ("/check", {"files": {"files": ("a/b/notes.pdf", "x")}}, 422, '"notes.pdf is in a format'),
        ("/check", {"files": {"files": ("big.csv", "1" * 2_000_001)}}, 413, "over 2 MB"),
        ("/tasks/kiln/rows", {"json": 1}, 404, "no task"),
        ("/tasks/kiln/learn?prior=mine", {"json": [1]}, 422, "prior"),
        ("/tasks/pump/undo?lesson=7", {}, 422, "no lesson 7"),
        ("/incidents/7/normal", {}, 404, "no incident"),
    ],
)
def test_bad_input_gets_its_cause(client, path, request_, status, cause):
    response = client.post(path, **request_)
    assert response.status_code == status
    assert cause in response.text.replace('\\"', '"')


def test_a_body_of_unstated_length_is_limited_too(client):
    chunks = (b"1\n" * 500_000 for _ in range(3))
    response = client.post("/check", content=chunks, headers={"Content-Type": "text/csv"})
    assert response.status_code == 413


def test_rows_of_which_none_was_taken_are_refused(client):
    response = client.post("/rows", json={"kiln": 1, "pump": {"flow": 1}})
    assert response.status_code == 422
    assert 'no task "kiln"' in response.json()["detail"]
    assert "no column" in response.json()["errors"]["pump"]


def test_no_answer_tells_where_the_store_is(client, store, faulty):
    row = faulty.iloc[0].to_dict()
    for path, body in (("/check?task=kiln", row), ("/rows", {"kiln": row, "pump": row})):
        answer = client.post(path, json=body).text
        assert "The store has no task" in answer
        assert str(store.parent) not in answer


def test_text_in_a_request_is_never_a_path(client, faulty, tmp_path):
    faulty.to_csv(file := tmp_path / "private.csv", index=False)
    for body in (str(file), [str(file)]):
        for path in ("/check", "/tasks/pump/rows", "/tasks/new/learn"):
            assert client.post(path, json=body).status_code == 422
    client.post("/check", files={"files": (str(file), "overwritten")})
    assert file.read_text().startswith("sensor 0")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.invalid", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_the_page_of_another_site_can_neither_read_nor_change(client, headers):
    assert client.get("/tasks", headers=headers).status_code == 403
    assert client.post("/tasks/pump/undo", headers=headers).status_code == 403
    assert client.get("/tasks/pump", headers={"Origin": "http://127.0.0.1"}).is_success


def test_a_token_guards_all_that_tells_of_the_store(monitor):
    client = TestClient(create_app(monitor, TOKEN, 1000))
    for path in ("/tasks", "/incidents", "/metrics"):
        assert client.get(path).status_code == 401
        assert client.get(path, headers={"Authorization": "Bearer other"}).status_code == 401
        assert client.get(path, headers={"Authorization": f"Bearer {TOKEN}"}).is_success
    assert client.get("/health").is_success


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0", "--no-token"], "could reach"),
        (["--token", "short"], "is weak"),
        (["--token", TOKEN, "--no-token"], "contradicts"),
    ],
)
def test_other_computers_are_served_only_with_a_good_token(options, cause, monkeypatch):
    monkeypatch.delenv("WONTED_TOKEN", raising=False)
    monkeypatch.setattr(cli.serve, "_listening", lambda *_: pytest.fail("it went on to listen"))
    assert cause in str(CliRunner().invoke(cli.app, ["serve", *options]).exception)


def test_requests_made_from_the_schema_get_no_server_error(monitor):
    schema = schemathesis.openapi.from_asgi("/openapi.json", create_app(monitor, TOKEN, 10**6))
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 10
    for operation in sorted(
        operations, key=lambda each: "undo" in each.path or each.method == "delete"
    ):
        known = {"path_parameters": {"task": "pump"}} if "{task}" in operation.path else {}

        @settings(
            max_examples=15,
            deadline=None,
            derandomize=True,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy() | operation.as_strategy(**known))
        def call(case):
            response = case.call(headers={"Authorization": f"Bearer {TOKEN}"})
            assert response.status_code < 500
            assert response.status_code not in (401, 403)

        call()


def test_silent_feeds_are_still_timed_after_an_unforeseen_failure(
    app, monitor, until, monkeypatch, capsys
):
    failures = [None, RuntimeError("unforeseen")]

    def catch_up():
        if failures and (error := failures.pop()):
            raise error

    monkeypatch.setattr(monitor, "catch_up", catch_up)
    monkeypatch.setattr("wonted.live.web.app.CATCH_UP_SECONDS", 0.01)
    with TestClient(app):
        until(lambda: not failures)
    assert "unforeseen" in capsys.readouterr().err
