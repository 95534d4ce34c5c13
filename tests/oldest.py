"""The pytest plugin of `make test-oldest`, whose environment has old releases and no extras."""

import re

import pytest

EXTRAS = "torch|transformers|fastapi|uvicorn|paho|prometheus_client|distributed|playwright"
MISSING = re.compile(rf"No module named '({EXTRAS})'|needs ({EXTRAS}), which is not installed")
# A fleet turns the error into one machine's failure, so the test's own does not name the extra.
NEEDS_TORCH = {"test_arcade_lessons_run_in_order"}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.originalname in NEEDS_TORCH:
            item.add_marker(pytest.mark.skip(reason="needs torch"))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skipped_without_an_extra((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skipped_without_an_extra((yield))


def _skipped_without_an_extra(report):
    if report.failed:
        errors = "\n".join(re.findall(r"^E .*", report.longreprtext, re.MULTILINE))
        if missing := MISSING.search(errors):
            report.outcome = "skipped"
            report.longrepr = (report.fspath, 0, f"needs {missing[1] or missing[2]}")
    return report
