import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from wonted import WontedError
from wonted.incident import Incident
from wonted.live import listeners
from wonted.series.streaming.events import Event


@pytest.mark.parametrize(
    ("answers", "posted", "lost"),
    [([503, 200, 200], "aab", False), ([500] * 3 + [200], "aaab", True), ([404, 200], "ab", True)],
)
def test_a_webhook_gets_events_in_order_with_bounded_retries(
    answers, posted, lost, monkeypatch, capsys
):
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(answers[len(received) - 1])
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(listeners, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(listeners, "ATTEMPT_SECONDS", 120)
    monkeypatch.setattr(listeners, "LAST_CHANCE_SECONDS", 120)
    incident = Incident(task="pump", kind="unusual", peak=2, reason="loud")
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with listeners.listeners(f"http://127.0.0.1:{server.server_port}") as (printer, webhook):
            for key in "ab":
                printer(Event("found", key, incident))
                webhook(Event("found", key, incident))
        server.shutdown()

    output = capsys.readouterr()
    assert "".join(event["id"] for event in received) == posted
    assert json.loads(output.out.splitlines()[-1]) == received[-1]
    assert ("did not get found a" in output.err) == lost


def test_a_webhook_is_a_web_address():
    with pytest.raises(WontedError, match="such as https"):
        listeners.Webhook("alarms.txt")
