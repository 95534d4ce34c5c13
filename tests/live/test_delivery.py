import email
import email.policy
import re
import socketserver
import threading
from contextlib import contextmanager

import pytest

from benchmarks.live.broker import Receiver
from wonted import WontedError
from wonted.incident import Incident, SeriesIncident
from wonted.live import delivery, notifications
from wonted.live.delivery import Webhook, senders
from wonted.live.monitor import Found, Monitor
from wonted.live.notifications import Notifier, message
from wonted.series.streaming.events import Event


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(delivery, "PAUSES", (0.01,))
    monkeypatch.setattr(delivery, "ATTEMPT_SECONDS", 120)
    monkeypatch.setattr(delivery, "CLOSING_SECONDS", 120)


@pytest.fixture
def said():
    return []


@pytest.fixture
def sending(monitor, said):
    @contextmanager
    def run(receiver):
        with senders([receiver], monitor.detector.store, "test", said.append) as started:
            yield Monitor(monitor.detector, "test", senders=started)

    return run


def found(*keys, peak=2, reason="loud"):
    incidents = {key: Incident(task=key, kind="unusual", peak=peak, reason=reason) for key in keys}
    return [Found(Event("found", key, incident)) for key, incident in incidents.items()]


@pytest.mark.parametrize(
    ("answers", "posted"),
    [([503, 200], "aab"), ([500] * 7, "a" * 8 + "b"), ([404, 401, 302], "aaaab"), ([400], "ab")],
)
def test_a_webhook_gets_each_event_in_order_however_long_it_fails(
    sending, until, said, answers, posted
):
    with Receiver(*answers) as server, sending(Webhook(server.url, "X-Key: 12")) as monitor:
        monitor.report(found("a", "b"))
        until(lambda: len(server.posts) == len(posted))
    assert "".join(event["id"] for event in server.posts) == posted
    assert server.posts[-1] == found("b")[0].event.to_dict()
    assert server.headers[0]["X-Key"] == "12"
    assert ("refused found a" in said[0]) == (answers == [400])
    assert len(said) <= 2


def test_what_one_run_could_not_deliver_the_next_does_even_to_another_address(sending, said):
    with Receiver(*[503] * 10_000) as down, sending(Webhook(down.url)) as monitor:
        monitor.report(found("a", "b"))
    assert "has not had 2 of the events" in said[-1]
    for expected in ("ab", ""):
        with Receiver() as server, sending(Webhook(server.url)):
            pass
        assert "".join(event["id"] for event in server.posts) == expected


def test_an_event_that_was_not_written_is_not_sent(sending):
    def fail():
        raise WontedError("The disk is full.")

    with Receiver() as server, sending(Webhook(server.url)) as monitor:
        with pytest.raises(WontedError):
            monitor.report(found("a"), fail)
        monitor.report(found("b"))
    assert [event["id"] for event in server.posts] == ["b"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Webhook("alarms.txt"), "such as https"),
        (lambda: Webhook("http://me:secret@127.0.0.1/"), "goes in --webhook-header"),
        (lambda: Webhook("http://127.0.0.1/", "A: b\r\nC: d"), "takes one such as"),
        (lambda: Notifier("pigeon://secret"), "that Apprise knows"),
    ],
)
def test_a_bad_address_or_header_is_refused_and_not_repeated(make, cause):
    with pytest.raises(WontedError, match=cause) as refusal:
        make()
    assert "secret" not in str(refusal.value)


def test_people_hear_of_a_fault_and_once_of_its_end(sending, faulty, until, said):
    with Receiver(500) as server, sending(Notifier(server.url.replace("http", "json"))) as monitor:
        monitor.push([("pump", faulty[:420])])
        until(lambda: len(server.posts) == 2)
        monitor.push([("pump", faulty[420:480])])
        until(lambda: len(server.posts) == 3)
        monitor.close("pump")
    _, alarm, over = server.posts
    assert (alarm["title"], alarm["type"]) == ("pump is not as it was taught (high)", "failure")
    assert alarm["message"].startswith("sensor 1: ")
    assert re.search(r"\. Since row (39|40)\d\.$", alarm["message"])
    assert (over["title"], over["type"]) == ("pump: an incident is over", "success")
    assert "500" in said[0]


def test_a_storm_becomes_one_summary(sending, until, monkeypatch):
    monkeypatch.setattr(notifications, "QUIET_SECONDS", 0)
    with Receiver() as server, sending(Notifier(server.url.replace("http", "json"))) as monitor:
        for number in range(notifications.BURST):
            monitor.report(found(f"first {number}"))
            until(lambda: len(server.posts) > number)  # noqa: B023
        for number in range(50):
            monitor.report(found(f"pump {number}", peak=9 if number == 33 else 2))
    [summary] = server.posts[notifications.BURST :]
    assert summary["title"] == "50 incidents in 50 tasks (1 high, 49 medium)"
    assert summary["message"].startswith("pump 33 is not as it was taught (high): loud.")
    assert "And 40 more" in summary["message"]


def test_an_incident_that_came_and_went_while_the_service_was_down_is_still_told():
    rows = {"start_row": 5, "stop_row": 9, "channels": ("flow",)}
    incident = SeriesIncident(task="pump", kind="unusual", peak=9, reason="flow: high", **rows)
    title, body, kind = message([Event(k, "1", incident).to_dict() for k in ("opened", "closed")])
    assert (title, kind) == ("pump had an incident (high), now over", "warning")
    assert body == "flow: high. From row 5 to row 9."


def test_a_mail_keeps_a_name_as_text(sending):
    mails = []

    class MailServer(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"250 fine\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), MailServer) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        address = f"mailto://127.0.0.1:{server.server_address[1]}?from=a@b.test&to=c@b.test"
        with sending(Notifier(address)) as monitor:
            monitor.report(found("ΔP", reason="<b>flow</b> is high"))
        server.shutdown()
    mail = email.message_from_bytes(*mails, policy=email.policy.default)
    assert mail["Subject"] == "ΔP is not as it was taught (medium)"
    body = mail.get_body()
    shown = {"text/plain": "<b>flow", "text/html": "&lt;b&gt;flow"}[body.get_content_type()]
    assert shown in body.get_content()
