import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from asyncua import ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.sync import Server

from benchmarks.live.broker import free_port
from benchmarks.live.plant import machine
from tests.live.conftest import in_a_thread, program
from wonted import Detector, WontedError
from wonted.live.monitor import Monitor
from wonted.live.sources.connection import Certificates
from wonted.live.sources.opcua import watch_server
from wonted.store.stream_log import stream_statuses

BAD = ua.DataValue(
    ua.Variant.from_python(0.0), ua.StatusCode(ua.StatusCodes.UncertainLastUsableValue)
)


class Users:
    def get_user(self, _, username=None, password=None, certificate=None):
        return User(UserRole.User) if (username, password) == ("reader", "secret") else None


@pytest.fixture(scope="module")
def plc(tmp_path_factory):
    """Two machines with variables of the same names, behind a login, with or without encryption."""
    folder = tmp_path_factory.mktemp("plc")
    for name in ("plc", "client"):
        command = f"{program('openssl')} req -x509 -newkey rsa:2048 -nodes -subj /CN={name}"
        command += f" -keyout {name}-key.pem -out {name}.pem -addext subjectAltName=URI:urn:{name}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    server = Server()
    server.url, server.folder, server.tags = f"opc.tcp://reader@127.0.0.1:{free_port()}", folder, {}
    server.set_endpoint(server.url.replace("reader@", ""))
    server.aio_obj.iserver.set_user_manager(Users())
    server.load_certificate(folder / "plc.pem")
    server.load_private_key(folder / "plc-key.pem")
    hall = server.nodes.objects.add_folder(2, "Hall")
    for name in ("Pump_7", "Fan"):
        unit = hall.add_object(2, name)
        for tag in ("Flow", "MotorTemp"):
            node, label = ua.NodeId(f"{name}.{tag}", 2), ua.QualifiedName(tag, 2)
            value = ua.Variant.from_python(len(server.tags) / 4)
            server.tags[name, tag] = unit.add_variable_with_id(node, label, value)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def monitor(monkeypatch):
    monkeypatch.setenv("WONTED_OPCUA_PASSWORD", "secret")
    detector, times = Detector(), pd.date_range("2025-01-01", periods=400, freq="100ms")
    frame = machine(400, 2, 0).set_axis(["flow", "motor temp"], axis=1).set_index(times)
    for name in ("pump-7", "fan", "kiln"):
        detector.learn(name, frame)
    return Monitor(detector, "opcua")


@pytest.fixture
def more_rows(monitor, until):
    def rows(task):
        status = stream_statuses(monitor.detector.store).get(task)
        return status.rows if status else 0

    def wait(task):
        before = rows(task)
        until(lambda: rows(task) >= before + 3)

    return wait


def values(monitor, task):
    """Each row that differs from the one before."""
    frame = pd.DataFrame(monitor.close(task).update.parts[0].series.values).fillna(-1)
    return frame[frame.ne(frame.shift()).any(axis=1)].replace(-1, np.nan).to_numpy()


@contextmanager
def stopped(plc):
    plc.tloop.post(plc.aio_obj.bserver.stop())
    yield
    plc.tloop.post(plc.aio_obj.bserver.start())


def test_channels_are_found_by_name_and_read_through_bad_quality_and_a_restart(
    plc, monitor, more_rows, until
):
    flow = plc.tags["Pump_7", "Flow"]
    with in_a_thread(watch_server, plc.url, monitor, None) as said:
        more_rows("pump-7")
        flow.write_data_value(BAD)
        more_rows("pump-7")
        with stopped(plc):
            until(lambda: any("no connection" in line for line in said))
            flow.write_value(0.0)
        more_rows("pump-7")
    np.testing.assert_equal(values(monitor, "pump-7"), [[0, 0.25], [np.nan, 0.25], [0, 0.25]])
    np.testing.assert_equal(values(monitor, "fan"), [[0.5, 0.75]])
    assert 'Channel "flow" of task "kiln" could be Hall/Pump_7/Flow (ns=2;s=Pump_7.Flow)' in said[0]
    assert said[1].startswith("Watching 2 tasks")


def test_a_map_names_the_nodes_over_an_encrypted_connection(plc, monitor, more_rows):
    files = Certificates(*(plc.folder / n for n in ("plc.pem", "client.pem", "client-key.pem")))
    nodes = ["flow=ns=2;s=Fan.MotorTemp", "kiln/motor temp=ns=2;s=Fan.Flow"]
    with in_a_thread(watch_server, plc.url, monitor, "kiln", certificates=files, nodes=nodes):
        more_rows("kiln")
    np.testing.assert_equal(values(monitor, "kiln"), [[0.75, 0.5]])


@pytest.mark.parametrize(
    ("task", "password", "nodes", "cause"),
    [
        ("fan", "wrong", [], "refused the connection.*Check the login"),
        ("kiln", "secret", [], 'could be .* Give it with --node "flow=NODE"'),
        ("fan", "secret", ["flow=ns=2;s=Gone"], "no variable ns=2;s=Gone"),
        ("fan", "secret", ["flwo=ns=2;s=Fan.Flow"], "names no channel"),
        ("fan", "secret", ["flow"], "--node cannot use"),
    ],
)
def test_a_mistake_ends_the_watch_with_its_cause(
    plc, monitor, monkeypatch, task, password, nodes, cause
):
    monkeypatch.setenv("WONTED_OPCUA_PASSWORD", password)
    with pytest.raises(WontedError, match=cause):
        watch_server(plc.url, monitor, task, threading.Event(), print, nodes=nodes)
