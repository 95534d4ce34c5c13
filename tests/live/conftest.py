import os
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from benchmarks.live.plant import machine
from wonted import Detector
from wonted.live.monitor import Monitor
from wonted.live.web.app import create_app

PATIENCE_SECONDS = 180


def program(name, package=None):
    """The path of a system program. In CI, its absence fails the test."""
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {package or name}")


@contextmanager
def in_a_thread(watch, *arguments, **options):
    """Runs a source of rows, and gives the list of what it says."""
    stop, said = threading.Event(), []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(watch, *arguments, stop, said.append, **options)
        running.add_done_callback(lambda _: stop.is_set() or said.append("Watching has ended."))
        try:
            yield said
        finally:
            stop.set()
            running.result()


def outline(incident):
    return incident.start_row, incident.stop_row, incident.reason


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def store(tmp_path):
    """One that holds the task "pump"."""
    Detector(tmp_path / "plant.db").learn("pump", machine(1000, 2, 0))
    return tmp_path / "plant.db"


@pytest.fixture
def faulty():
    """A step in "sensor 1", at rows 400:440."""
    frame = machine(1200, 2, 1)
    frame.iloc[400:440, 1] += 3
    return frame


@pytest.fixture
def events():
    return []


@pytest.fixture
def monitor(store, events):
    return Monitor(Detector(store), "test", [events.append])


@pytest.fixture
def app(monitor):
    return create_app(monitor, None, 2_000_000)


@pytest.fixture
def client(app):
    return TestClient(app, base_url="http://127.0.0.1")


@pytest.fixture
def until():
    """Waits for a condition, and returns its value."""

    def wait(condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.02)
        return value

    return wait
