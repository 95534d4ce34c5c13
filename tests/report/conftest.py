import os
import shutil

import pytest


@pytest.fixture
def page():
    """A tab in headless Chromium."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the package chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as it:
        yield it.new_page()


def serious_findings(page):
    """What axe-core holds against a page, in light and in dark."""
    from axe_playwright_python.sync_playwright import Axe

    findings = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        for each in Axe().run(page).response["violations"]:
            if each["impact"] in ("serious", "critical"):
                findings.append((scheme, each["id"], [node["html"] for node in each["nodes"]]))
    return findings
