"""`serve` as it is installed: with its own token, behind nginx, and scraped by Prometheus."""

import json
import mimetypes
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.live.broker import free_port
from benchmarks.live.plant import served
from tests.live.conftest import listening, program
from tests.live.test_page import TOKEN, serving
from tests.report.conftest import page  # noqa: F401
from wonted import WontedError
from wonted.live.checks import unreadable
from wonted.live.web import guard
from wonted.live.web.app import create_app
from wonted.live.web.guard import own_token

MANUAL = (Path(__file__).parents[2] / "docs/serve.md").read_text("utf-8")
HALF_AN_UPLOAD = (
    "POST /check HTTP/1.1\r\nHost: localhost\r\nAuthorization: {}\r\n"
    "Content-Type: text/csv\r\nContent-Length: 100\r\nExpect: 100-continue\r\n\r\n1,2\n"
)


def from_the_manual(start):
    return re.search(rf"```\w+\n({start}.*?)```", MANUAL, re.DOTALL)[1]


@contextmanager
def stalled_upload(url, authorization=""):
    """Its answer, as a file."""
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as connection:
        connection.sendall(HALF_AN_UPLOAD.format(authorization).encode())
        answer = connection.makefile("rb")
        assert b"100 Continue" in answer.readline() + answer.readline()
        yield answer


def test_a_server_has_a_private_token_and_stops_despite_a_stalled_upload(store):
    file = Path(f"{store}.token")
    with served(store) as (client, server):
        bearer = client.headers["Authorization"]
        assert bearer == f"Bearer {file.read_text().strip()}"
        assert file.stat().st_mode & 0o777 == 0o600
        assert client.delete("/tasks/pump", headers={"Authorization": ""}).status_code == 401
        assert client.get("/tasks/pump").is_success
        with stalled_upload(client.base_url, bearer):
            pass  # one that its sender gives up
        with stalled_upload(client.base_url, bearer) as answer:
            server.terminate()
            assert b"503" in answer.readline()
            assert server.wait() == 0
        assert "Traceback" not in server.stderr.read()


def test_a_token_is_kept_unless_others_could_have_read_it(tmp_path):
    file = tmp_path / "plant.db.token"
    first = own_token(file)
    assert own_token(file) == first
    file.chmod(0o644)
    assert own_token(file) != first
    assert file.stat().st_mode & 0o777 == 0o600
    assert own_token(tmp_path / "no folder/plant.db.token")[1] is False


def test_an_upload_that_stalls_is_dropped(app, monkeypatch):
    monkeypatch.setattr(guard, "STALLED_SECONDS", 0.05)
    with serving(app) as address, stalled_upload(address) as answer:
        assert b"408" in answer.readline()


def test_a_form_takes_as_many_files_as_a_lesson_does(client):
    files = [("files", (f"{number}.png", b"x")) for number in range(2000)]
    answer = client.post("/tasks/washer/learn", files=files)
    assert answer.status_code == 422
    assert ".png" in answer.json()["detail"]  # they got as far as being read


def test_scripts_are_scripts_whatever_the_system_calls_them(monitor):
    mimetypes.add_type("text/plain", ".js")
    client = TestClient(create_app(monitor, TOKEN, 1000))
    assert client.get("/static/page.js").headers["Content-Type"].startswith("text/javascript")


@contextmanager
def nginx(folder, locations, until):
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f" http {{ access_log off; {scratch} server {{ listen 127.0.0.1:{port};\n{locations} }} }}"
    )
    command = [program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    with subprocess.Popen(command) as process:
        try:
            until(lambda: listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.parametrize("prefix", ["", "/wonted"], ids=["taken off", "left on"])
def test_the_page_works_behind_nginx_and_strangers_do_not(
    monitor,
    page,  # noqa: F811
    tmp_path,
    until,
    prefix,
):
    failed = []
    page.on("response", lambda response: response.ok or failed.append(response.url))
    with serving(create_app(monitor, TOKEN, 10**6, prefix)) as behind:
        target = behind.rstrip("/") if prefix else behind
        locations = from_the_manual("location").replace("http://127.0.0.1:8000/", target)
        with nginx(tmp_path, locations, until) as site, httpx.Client(trust_env=False) as client:
            assert client.delete(f"{site}/wonted/tasks/pump").status_code == 401
            page.goto(f"{site}/wonted/#token={TOKEN}")
            expect(page.locator("#tasks")).to_contain_text("pump", timeout=180_000)
            assert (page.url, failed) == (f"{site}/wonted/", [])
            # As a browser sends it over plain HTTP, and beside a login at the proxy.
            headers = {"Origin": site, "Authorization": "Basic YTpi", "Wonted-Token": TOKEN}
            assert client.delete(f"{site}/wonted/tasks/pump", headers=headers).is_success


def test_a_prefix_without_its_slash_leads_to_the_page(monitor):
    client = TestClient(create_app(monitor, TOKEN, 1000, "/plant/wonted"))
    assert client.get("/plant/wonted").url.path == "/plant/wonted/"


def assert_alerts(metrics, folder, expected):
    """That the manual's rules give those tasks, by alert and minute, if the metrics stay so."""
    series = []
    for family in text_string_to_metric_families(metrics):
        for sample in family.samples:
            if sample.name.startswith("wonted_") and sample.name != "wonted_score":
                value = sample.value - time.time() * ("timestamp" in sample.name)  # now is 0
                name = f'{sample.name}{{task="{sample.labels["task"]}"}}'
                series.append({"series": name, "values": f"{value:.0f}+0x30"})
    cases = [
        {
            "expr": f'count by (task) (ALERTS{{alertname="{alert}", alertstate="firing"}})',
            "eval_time": f"{minute}m",
            "exp_samples": [
                {"labels": f'{{task="{t}"}}' if t else "{}", "value": 1} for t in tasks
            ],
        }
        for (alert, minute), tasks in expected.items()
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": cases}
    (folder / "rules.yml").write_text(from_the_manual("groups:"))
    (folder / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    command = [program("promtool", "prometheus"), "test", "rules", "test.yml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("path", "rows", "at_once", "later"),
    [
        ("/check", slice(None), ["pump"], []),
        ("/tasks/pump/rows", slice(None), ["pump"], []),
        ("/tasks/pump/rows", slice(420), ["pump"], ["pump"]),
        ("/tasks/pump/rows", slice(300), [], []),
    ],
    ids=["in a file", "within a block", "still open", "none"],
)
def test_the_rule_on_incidents_fires(client, faulty, tmp_path, path, rows, at_once, later):
    client.post(path, json=faulty[rows].to_dict("list"))
    expected = {("Incident", 1): at_once, ("Incident", 20): later}
    assert_alerts(client.get("/metrics").text, tmp_path, expected)


def test_the_rules_cover_a_closed_stream_and_a_file_of_no_task(client, monitor, faulty, tmp_path):
    client.post("/tasks/pump/rows", json=faulty[:300].to_dict("list"))
    client.post("/tasks/pump/close")
    monitor.report([unreadable(None, WontedError("It is no table."), "notes.csv")])
    expected = {("Silence", 1): [], ("Silence", 11): ["pump"], ("Incident", 1): [""]}
    assert_alerts(client.get("/metrics").text, tmp_path, expected)
    assert client.get("/tasks/pump").json()["stream"] is None
