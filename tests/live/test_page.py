import csv
import os
import re
import signal
import socket
import threading
from contextlib import contextmanager

import pandas as pd
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from benchmarks.live.page import add_incident, add_tasks
from benchmarks.live.plant import machine, served
from tests.live.conftest import PATIENCE_SECONDS, program
from tests.report.conftest import serious_findings
from wonted.demo.parts import photographs
from wonted.live.web.app import create_app
from wonted.reading.images import encode
from wonted.reading.options import NOTATION, READING_OPTIONS
from wonted.store.incident_log import Filter

TOKEN = "a token of the tests"
MARKUP = '=1+1 <img src=x> "fan" #2'
DROP = """(files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, b] of files) dataTransfer.items.add(new File([new Uint8Array(b)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
PHONE = {"width": 380, "height": 700}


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


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as it:
        yield it


@pytest.fixture
def tab(browser):
    """In Chicago. It must raise no error."""
    page, errors = browser.new_page(timezone_id="America/Chicago", locale="en-US"), []
    page.on("pageerror", lambda error: errors.append(error))
    page.set_default_timeout(1000 * PATIENCE_SECONDS)
    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def address(tab, monitor):
    """Of a server, to which the tab is signed in. The page must load nothing from elsewhere."""
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    with serving(create_app(monitor, TOKEN, 400_000)) as address:
        tab.goto(f"{address}#token={TOKEN}")
        yield address
    assert all(url.removeprefix("blob:").startswith((address, "data:")) for url in requests)


def click(within, name):
    within.get_by_role("button", name=name).first.click()


def agree(tab, verb):
    click(tab.get_by_role("dialog"), verb)


def drop(tab, files):
    contents = (each.encode() if isinstance(each, str) else each for each in files.values())
    tab.evaluate(DROP, [[name, list(each)] for name, each in zip(files, contents, strict=True)])


def name_task(tab, name):
    tab.get_by_label("Task", exact=True).fill(name)
    tab.keyboard.press("Tab")


def timed(frame, start="2025-03-03 15:00Z"):
    return frame.set_axis(pd.date_range(start, periods=len(frame), freq="s", name="time"))


def assert_usable(tab):
    """In light and in dark, and on a phone."""
    assert serious_findings(tab) == []
    size = tab.viewport_size
    tab.set_viewport_size(PHONE)
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    tab.set_viewport_size(size)


def test_a_person_can_teach_check_correct_and_undo(tab, address, monitor, faulty):
    columns, detector = ["sensor 0", "<b>flow</b>"], monitor.detector
    healthy, faulty = (timed(x.set_axis(columns, axis=1)) for x in (machine(1000, 2, 5), faulty))
    drop(tab, {"monday.csv": healthy.to_csv()})
    name_task(tab, MARKUP)
    expect(tab.locator("#preview")).to_contain_text("1,000 rows of 2 channels")
    click(tab, "Teach as normal")
    agree(tab, "Teach as normal")
    expect(tab.get_by_role("status")).to_contain_text(f"Taught {MARKUP} lesson 1")
    click(tab, "Dismiss")

    drop(tab, {"tuesday.csv": faulty.to_csv()})
    click(tab, "Check 1 file")
    tab.locator("#batch a").click()
    expect(tab.locator("h1")).to_have_text(f"Incident 1 of {MARKUP}")
    expect(tab.locator(".incident")).to_contain_text(re.compile("09:06:.* CST · tuesday.csv"))
    drawn = tab.get_by_role("img", name="<b>flow</b>").locator(".scatterlayer .trace")
    expect(drawn).to_have_count(2)  # the line, and its expected band
    tab.get_by_label("A comment").fill(MARKUP)
    click(tab, "Comment")
    expect(tab.locator(".comment")).to_have_text(MARKUP)

    click(tab, "Keep as a fault")
    tab.get_by_label("Its name").fill("cavitation")
    agree(tab, "Keep")
    expect(tab.get_by_role("status")).to_contain_text("Kept as")
    click(tab, "Mark as normal")
    agree(tab, "Mark as normal")
    expect(tab.get_by_role("dialog")).to_contain_text("cavitation")
    assert len(detector.lessons(MARKUP)) == 1
    agree(tab, "Go on all the same")
    expect(tab.locator(".incident")).to_contain_text("normal since lesson 2")
    assert detector.check(faulty, MARKUP).incidents == []
    click(tab.get_by_role("status"), "Undo")
    expect(tab.get_by_role("status")).to_contain_text("Took back")
    assert len(detector.lessons(MARKUP)) == 1

    tab.get_by_role("link", name=MARKUP).click()
    expect(tab.locator("#faults")).to_contain_text("cavitation caught at")
    click(tab, "Undo lesson 1")
    expect(tab.get_by_role("dialog")).to_contain_text("1 incident, 1 known fault")
    agree(tab, "Remove the task")
    expect(tab.locator("#tasks li")).to_have_count(1)
    click(tab.get_by_role("status"), "Restore")
    expect(tab.locator("#tasks li")).to_have_count(2)
    assert len(detector.faults(MARKUP)) == len(monitor.incidents.find(Filter(MARKUP), 9)) == 1


def test_a_large_plant_shows_its_worst_first_and_all_its_incidents(tab, address, monitor):
    store = monitor.detector.store
    names = add_tasks(store, "pump", 200)
    add_incident(store, names[150], "opened", 66)
    for day, name in enumerate(names[:30]):
        add_incident(store, name, "opened" if day < 25 else "closed", 1.1, day)
    expect(tab.locator("#tasks .name").first).to_have_text(names[150])
    expect(tab.locator(".pager")).to_contain_text("1 to 30 of 201")
    assert_usable(tab)
    tab.set_viewport_size(PHONE)
    expect(tab.locator("#tasks .name").first).to_be_in_viewport()
    tab.get_by_label("Find a task").press_sequentially("0199")
    expect(tab.locator("#tasks li")).to_have_text([re.compile("healthy.*pump 0199")])

    tab.get_by_role("link", name="Incidents").click()
    expect(tab.locator("#count")).to_contain_text("31 incidents")
    assert_usable(tab)
    button = tab.locator(".incident", has_text=names[20]).get_by_role("button")
    button.press("Enter")
    expect(button).to_have_text("Acknowledged")
    add_incident(store, names[20], "opened", 7, 20)
    add_incident(store, names[20 + 100], "opened", 2)
    expect(tab.locator("#count")).to_contain_text("32 incidents")
    expect(button).to_have_text("Acknowledge")  # it has grown worse
    expect(button).to_be_focused()
    click(tab, "Next")
    expect(tab.locator(".incident")).to_have_count(7)

    tab.get_by_label("Severity").select_option("High")
    expect(tab.locator("#count")).to_contain_text("2 incidents")
    tab.get_by_label("To", exact=True).fill("2024-12-31")  # when it is 2025 in UTC
    expect(tab.locator("#count")).to_have_text("1 incident")
    with tab.expect_download() as download:
        click(tab, "Export CSV")
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [row["task"] for row in csv.DictReader(file)] == [names[150]]


def test_a_machine_is_zoomed_and_its_settings_are_changed(tab, address, monitor, faulty):
    monitor.detector.learn("fan", timed(machine(1000, 2, 5)))
    monitor.push([("fan", timed(faulty)[:430])])
    tab.get_by_role("link", name="fan", exact=True).click()
    chart = tab.get_by_role("img", name="sensor 1")
    expect(chart.locator(".shapelayer path")).to_have_count(1)
    expect(tab.get_by_label("From")).to_have_value("2025-03-03T09:00")
    box = chart.bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + 50, steps=4)
    tab.mouse.up()
    expect(tab.get_by_label("From")).to_have_value(re.compile("2025-03-03T09:03"))
    assert_usable(tab)

    tab.get_by_label("Threshold").fill("1.5")
    for limits in (["sensor 0 > 5", "sensor 1 < -5"], ["sensor 1 < -5"]):
        tab.get_by_label("Limits").fill("; ".join(limits))
        click(tab, "Save")
        expect(tab.get_by_role("status")).to_contain_text("Saved")
        click(tab, "Dismiss")
        expect(tab.locator("[aria-busy]")).to_have_count(0)
        settings = monitor.detector.task("fan").settings
        assert (settings.threshold, settings.limits) == (1.5, tuple(limits))
    tab.locator("a.reason").first.click()
    expect(tab.locator(".scatterlayer").first).to_be_attached()
    assert_usable(tab)
    tab.get_by_role("link", name="HTTP interface").click()
    expect(tab.locator("body")).to_contain_text("POST /tasks/{task}/learn")


def test_the_questions_of_the_reader_are_choices(tab, address, monitor, faulty):
    frames = {name: timed(machine(400, 2, 3), "2024-02-01") for name in "AB"}
    table = pd.concat(frames, names=["unit"]).reset_index().sort_values("time", kind="stable")
    drop(tab, {"hall.csv": table.to_csv(index=False, date_format="%d/%m/%Y %H:%M:%S")})
    name_task(tab, "hall")
    click(tab, "Day first")
    expect(tab.locator("#preview")).to_contain_text("Machine column: unit")
    expect(tab.locator("#preview")).not_to_contain_text("--")
    click(tab, "Machine column: unit")
    expect(tab.locator("#preview")).to_contain_text(re.compile("2 machines: A, B.*2024-02-01"))
    tab.get_by_text("Options (2 set)").click()
    assert_usable(tab)
    controls = tab.locator("#options [name]").evaluate_all("all => all.map(each => each.name)")
    assert {*controls} >= READING_OPTIONS | NOTATION
    click(tab, "Teach as normal")
    agree(tab, "Teach as normal")
    expect(tab.get_by_role("status")).to_contain_text("hall/A lesson 1, hall/B lesson 1")

    monitor.detector.learn("kiln", machine(1000, 2, 5).add_prefix("kiln "))
    name_task(tab, "kiln")
    drop(tab, {"pump.csv": faulty.to_csv(index=False)})
    expect(tab.locator("#preview")).to_contain_text("This looks like another task")
    click(tab.locator("#preview"), "pump")
    click(tab, "Teach as normal")
    expect(tab.get_by_role("dialog")).to_contain_text("pump finds 1 incident")
    tab.keyboard.press("Enter")  # a slip lands on Cancel
    expect(tab.locator("[aria-busy]")).to_have_count(0)
    assert len(monitor.detector.lessons("pump")) == 1


def test_every_photo_is_judged_however_it_is_dropped(tab, address, monitor, tmp_path):
    monitor.detector.learn("washer", list(photographs("washer", 4)), resolution=112)
    stained = encode(*photographs("washer", 1, 50, "stain"), "JPEG")
    (folder := tmp_path / "today").mkdir()
    names = [f"{first}{' of a long name' * 6}.jpg" for first in "AB"] + ["part #12.jpg"]
    for name in names:  # together, they are over the server's limit
        (folder / name).write_bytes(stained + bytes(150_000))
    (folder / "Thumbs.db").write_text("clutter")
    drop(tab, {"first.jpg": stained})
    expect(tab.locator("#tally")).to_have_text("1 waiting")
    box, browser = tab.locator(".drop").bounding_box(), tab.context.new_cdp_session(tab)
    for event in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
        place = {"x": box["x"] + 9, "y": box["y"] + 9}
        browser.send("Input.dispatchDragEvent", {"type": event, "data": data, **place})

    held = []
    tab.route("**/check?*", lambda route: held.append(route), times=1)
    click(tab, "Check 4 files")
    expect(tab.locator(".progress")).to_contain_text("0 of 4 files")
    drop(tab, {"late.jpg": stained, "broken.jpg": "no photo"})
    expect(tab.locator(".progress")).to_contain_text("0 of 6 files")
    held[0].continue_()
    expect(tab.locator("#tally")).to_have_text("5 flagged, 1 not judged")
    expect(tab.locator("main")).to_contain_text("Skipped, as no data: today/Thumbs.db")
    sources = {entry.source for entry in monitor.incidents.find(Filter(), 9)}
    assert sources == {*names, "first.jpg", "late.jpg", "broken.jpg"}

    click(tab, "Open late.jpg")
    expect(tab.get_by_alt_text("under its heat map")).to_be_visible()
    tab.get_by_label("Heat map").uncheck()
    for picture in ("The photo", "A good photo"):
        assert tab.get_by_alt_text(picture, exact=True).bounding_box()["height"] > 400
    assert_usable(tab)

    agree(tab, "Close")
    click(tab, "Clear the list")
    good = [encode(photo, "JPEG") + bytes(250_000) for photo in photographs("washer", 2, 70)]
    tab.get_by_label("Choose files").set_input_files(
        [{"name": "good.jpg", "mimeType": "image/jpeg", "buffer": photo} for photo in good]
    )
    name_task(tab, "washer")
    click(tab, "Teach as normal")
    agree(tab, "Teach as normal")
    expect(tab.get_by_role("status")).to_contain_text("washer lesson 2, washer lesson 3")


def test_a_wrong_token_and_a_server_that_hangs_are_told(tab, store):
    with served(store, "--token", TOKEN) as (client, server):
        tab.goto(str(client.base_url))
        tab.get_by_label("token").fill("\N{LEFT DOUBLE QUOTATION MARK}a token")
        click(tab, "Open")
        expect(tab.locator("main")).to_contain_text("That is not the token")
        tab.reload()
        tab.get_by_label("token").fill(TOKEN)
        assert_usable(tab)
        click(tab, "Open")
        tab.get_by_role("link", name="pump").click()
        tab.get_by_label("Threshold").scroll_into_view_if_needed()

        os.kill(server.pid, signal.SIGSTOP)
        warning = tab.get_by_text("The server does not answer")
        expect(warning).to_be_in_viewport()
        os.kill(server.pid, signal.SIGCONT)
        expect(warning).to_have_count(0)
        click(tab, "Sign out")
        expect(tab.get_by_label("token")).to_be_visible()
