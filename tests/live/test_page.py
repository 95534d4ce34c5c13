import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect

from benchmarks.live.plant import machine
from tests.report.conftest import page  # noqa: F401
from wonted.live.web.app import create_app

TOKEN = "a token of the tests"
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@contextmanager
def serving(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def tab(page):  # noqa: F811
    page.set_default_timeout(180_000)
    expect.set_options(timeout=180_000)
    return page


def test_a_person_can_teach_check_correct_and_undo(tab, monitor, faulty):
    name, requests, errors = "<b>fan</b> #2", [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))

    def drop(frame, action):
        tab.evaluate(DROP, ["monday.csv", frame.to_csv(index=False)])
        tab.get_by_role("button", name=action).click()

    with serving(create_app(monitor, TOKEN, 10**6)) as address:
        tab.goto(address)
        tab.get_by_label("token").fill(TOKEN)
        tab.get_by_role("button", name="Open").click()
        tab.get_by_label("Task", exact=True).fill(name)
        drop(machine(1000, 2, 5), "Teach as normal")
        expect(tab.locator("h1")).to_have_text(name)

        drop(faulty, "Check")
        incident = tab.locator(".incident")
        expect(incident.get_by_role("img", name="sensor 1")).to_be_visible()
        incident.get_by_role("button", name="This was normal").click()
        expect(incident).to_contain_text("normal since lesson 2")
        assert monitor.detector.check(faulty, name).incidents == []
        incident.get_by_role("button", name="Undo").click()
        expect(tab.get_by_role("status")).to_contain_text("Took back lesson 2")
        assert len(monitor.detector.lessons(name)) == 1

        monitor.push([(name, faulty[:420])])
        expect(tab.locator("#scores")).to_contain_text("The last 420 scores")
        expect(tab.locator("nav")).to_contain_text("1 open")
        drop(faulty[["sensor 0"]], "Check")
        expect(tab.get_by_role("status")).to_contain_text('monday.csv has no column "sensor 1"')
        tab.get_by_role("link", name="HTTP interface").click()
        expect(tab.locator("body")).to_contain_text("POST /tasks/{task}/learn")
        tab.go_back()
    expect(tab.get_by_role("alert")).to_contain_text("does not answer")
    assert all(url.startswith(address) for url in requests)
    assert errors == []
