"""The pytest plugin of `make test-oldest`. It skips the tests whose tools need newer releases."""

import re

import pytest

MISSING = re.compile(r"No module named '?(transformers|schemathesis)")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skipped_without_a_tool((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skipped_without_a_tool((yield))


def _skipped_without_a_tool(report):
    if report.failed:
        errors = "\n".join(re.findall(r"^E .*", report.longreprtext, re.MULTILINE))
        if missing := MISSING.search(errors):
            report.outcome = "skipped"
            report.longrepr = (report.fspath, 0, f"needs {missing[1]}")
    return report
