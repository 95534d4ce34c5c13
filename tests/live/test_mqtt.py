import json
import subprocess
import threading
from contextlib import contextmanager

import pytest
from paho.mqtt import publish

from benchmarks.live.broker import Broker, Receiver, watching
from benchmarks.live.plant import machine
from tests.live.conftest import in_a_thread, outline, program
from wonted import Detector, WontedError
from wonted.live.monitor import Monitor
from wonted.live.sources import mqtt
from wonted.live.sources.connection import Certificates
from wonted.live.sources.mqtt import watch_topic
from wonted.store.database import StoreError
from wonted.store.stream_log import StreamLog, stream_statuses


@pytest.fixture
def broker(tmp_path):
    program("mosquitto")
    return Broker(tmp_path)


@pytest.fixture
def watch(monitor, until):
    """A context in which a watcher has subscribed. It gives what that has said."""

    @contextmanager
    def run(url, task=None, monitor=monitor, **options):
        with in_a_thread(watch_topic, url, monitor, task, **options) as said:
            until(lambda: any("Watching" in line for line in said))
            yield said

    return run


def send(broker, topic, frame):
    payloads = map(json.dumps, frame.to_dict("records"))
    publish.multiple([(topic, payload, 1) for payload in payloads], "127.0.0.1", broker.port)


def stored(monitor, task="pump"):
    status = stream_statuses(monitor.detector.store).get(task)
    return status.rows if status else 0


def test_a_topic_is_followed_through_a_restart_of_the_broker(
    monitor, faulty, events, broker, until
):
    rows = faulty[300:500]
    with in_a_thread(watch_topic, broker.url("plant/#"), monitor, None) as said:
        for connection, part in enumerate((rows[:120], rows[120:]), 1):
            with broker.running():
                until(lambda: sum("Watching" in line for line in said) == connection)  # noqa: B023
                publish.single("plant/pump", "not JSON", 1, hostname="127.0.0.1", port=broker.port)
                send(broker, "plant/pump", part)
                until(lambda: stored(monitor) == part.index[-1] - 299)  # noqa: B023
    monitor.close("pump")
    assert outline(events[-1].incident) == outline(*monitor.detector.check(rows).incidents)
    assert any("plant/pump was not judged" in line for line in said)


def test_a_kill_while_catching_up_loses_no_row_and_no_event(monitor, store, faulty, broker, until):
    with broker.running(), Receiver() as receiver:
        arguments = broker.url("pump"), "--webhook", receiver.url
        with in_a_thread(watch_topic, arguments[0], monitor, None) as said:
            until(lambda: said)
        send(broker, "pump", faulty[:900])
        with watching(store, *arguments):
            until(lambda: stored(monitor))
        with watching(store, *arguments):
            until(lambda: stored(monitor) >= 900 and receiver.posts)
    assert stored(monitor) == 900
    assert receiver.posts[0]["event"] == "opened"
    assert receiver.posts[0]["start_row"] == pytest.approx(400, abs=3)


def test_what_was_not_committed_comes_again_and_what_was_counts_once(
    monitor, faulty, broker, watch, until, monkeypatch
):
    def fail(*_):
        raise StoreError("It has stopped.")

    url, rows = broker.url("pump"), faulty[350:450]
    with broker.running():
        with watch(url):
            pass
        send(broker, "pump", rows)
        for step in ((StreamLog, "put_status"), (mqtt._Subscriber, "acknowledge")):
            with monkeypatch.context() as patch:
                patch.setattr(*step, fail)
                with pytest.raises(StoreError):
                    watch_topic(url, monitor, None, threading.Event(), print)
        assert stored(monitor) > 0
        with watch(url):
            until(lambda: stored(monitor) >= len(rows))
    closed = monitor.close("pump").update.parts[0].series
    assert closed.values.tolist() == rows.to_numpy().tolist()


def test_a_watchers_name_is_its_own_and_moves_with_its_store(
    monitor, store, faulty, broker, watch, until, tmp_path
):
    monitor.detector.learn("fan", machine(1000, 2, 5))
    url, other = broker.url("plant"), Monitor(Detector(store), "test", owner="other")
    with broker.running():
        with watch(url, "pump") as said, watch(url, "fan", other) as also_said:
            send(broker, "plant", faulty[:5])
            until(lambda: stored(monitor) == stored(monitor, "fan") == 5)
        assert len(said + also_said) == 2
        send(broker, "plant", faulty[5:9])
        for each in (monitor, other):
            each.detector.close()
        moved = Monitor(Detector(store.rename(tmp_path / "moved.db")), "test")
        with watch(url, "pump", moved):
            until(lambda: stored(moved) == 9)
        with watch(url, "pump", moved, client_id="mine") as said:
            assert said[0].endswith("as mine.")


def test_a_broker_that_refuses_the_login_ends_the_watch(monitor, broker):
    with broker.running("allow_anonymous false"), pytest.raises(WontedError, match="refused the"):
        watch_topic(broker.url("plant"), monitor, None, threading.Event(), print)


def test_a_broker_that_is_not_there_is_waited_for_with_the_cause(monitor, broker, until):
    with in_a_thread(watch_topic, broker.url("plant"), monitor, None) as said:
        assert "Connection refused. Trying again" in until(lambda: said)[0]


def test_tls_with_a_private_authority_and_a_client_certificate(
    monitor, broker, watch, until, tmp_path
):
    new = f"{program('openssl')} req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for name in ("ca", "broker", "client"):
        signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1" * (name != "ca")
        command = f"{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {signed}"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    ca, own, key = (tmp_path / name for name in ("ca.pem", "client.pem", "client.key"))
    files = f"cafile {ca}\ncertfile {tmp_path}/broker.pem\nkeyfile {tmp_path}/broker.key"
    url = broker.url("pump").replace("mqtt", "mqtts")

    def complaint(url, *files):
        with in_a_thread(
            watch_topic, url, monitor, None, certificates=Certificates(*files)
        ) as said:
            return until(lambda: said)[0]

    with broker.running(f"{files}\nrequire_certificate true\nuse_identity_as_username true"):
        with watch(url, certificates=Certificates(ca, own, key)):
            pass
        assert "--cert and --key" in complaint(url, ca)
        assert "use mqtts://" in complaint(broker.url("pump"))
        for files, cause in (((), "not trusted.*--ca"), ((ca, own, ca), "client.pem cannot be")):
            with pytest.raises(WontedError, match=cause):
                watch_topic(url, monitor, None, threading.Event(), print, Certificates(*files))


@pytest.mark.parametrize("rest", ["", "/a#b", "/#/a", ":port/a"])
def test_a_bad_address_is_refused_before_any_connection(monitor, rest):
    with pytest.raises(WontedError, match="a broker and a topic"):
        watch_topic(f"mqtt://127.0.0.1{rest}", monitor, None, threading.Event(), print)
