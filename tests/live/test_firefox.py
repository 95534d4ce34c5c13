"""The page's main path in the system's own Firefox, which Playwright cannot drive."""

import pytest
from marionette_driver import By
from marionette_driver.marionette import Marionette

from benchmarks.live.broker import free_port
from benchmarks.live.plant import machine
from tests.live.conftest import PATIENCE_SECONDS, program
from tests.live.test_page import TOKEN, serving
from wonted.live.web.app import create_app


@pytest.fixture
def firefox(tmp_path):
    path, log = program("firefox-esr"), str(tmp_path / "firefox.log")
    browser = Marionette(bin=path, port=free_port(), headless=True, gecko_log=log)
    browser.start_session()
    browser.timeout.implicit = PATIENCE_SECONDS
    yield browser
    browser.cleanup()


def test_a_file_is_taught_checked_drawn_and_marked_as_normal(firefox, monitor, faulty, tmp_path):
    def find(path):
        return firefox.find_element(By.XPATH, path)

    def click(text, within=""):
        find(f"{within}//*[self::a or self::button][starts-with(., '{text}')]").click()

    def choose(frame):
        frame.to_csv(file := tmp_path / f"{len(frame)}.csv", index=False)
        find("//input[@type='file']").send_keys(str(file))
        find(f"//*[@id='preview'][contains(., '{len(frame):,} rows')]")

    with serving(create_app(monitor, TOKEN, 10**6)) as address:
        firefox.navigate(f"{address}#token={TOKEN}&view=files&task=fan")
        choose(machine(1000, 2, 5))
        click("Teach as normal")
        click("Teach as normal", "//dialog")
        click("Dismiss")
        choose(faulty)
        click("Check 1 file")
        click("sensor 1")
        assert find("//*[@class='scatterlayer mlayer']").rect["width"] > 300
        click("Mark as normal")
        click("Mark as normal", "//dialog")
        find("//*[.='normal since lesson 2']")
        click("Plant")
        assert find("//li[@data-state='idle']//a").text == "fan"
    assert monitor.detector.check(faulty, "fan").incidents == []
