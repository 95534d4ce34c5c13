"""A Mosquitto on 127.0.0.1, a webhook that keeps what it gets, and `wonted watch` between them."""

import getpass
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
# As docs/gateways.md asks.
KEEPING = "persistence true\npersistence_location {folder}/\nmax_queued_messages 1000000\n"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Broker:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()

    def url(self, topic: str) -> str:
        return f"mqtt://127.0.0.1:{self.port}/{topic}"

    @contextmanager
    def running(self, settings: str = "allow_anonymous true") -> Iterator[None]:
        """It is stopped as a service is, and so saves what it keeps."""
        file, keeping = self.folder / "mosquitto.conf", KEEPING.format(folder=self.folder)
        log, own = self.folder / "mosquitto.log", f"user {getpass.getuser()}\n"
        file.write_text(f"{own}{keeping}listener {self.port} 127.0.0.1\n{settings}\n")
        with log.open("w") as out, subprocess.Popen([MOSQUITTO, "-c", file], stderr=out) as process:
            try:
                while " running" not in log.read_text():
                    if process.poll() is not None:
                        raise RuntimeError(log.read_text())
                    time.sleep(0.01)
                yield
            finally:
                process.terminate()

    @contextmanager
    def publisher(self) -> Iterator[Client]:
        """One that sends again what the broker did not acknowledge, as a gateway does."""
        client = Client(CallbackAPIVersion.VERSION2, "gateway", clean_session=False)
        client.reconnect_delay_set(0.1, 0.5)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            yield client
        finally:
            client.disconnect()
            client.loop_stop()


class Receiver(ThreadingHTTPServer):
    """Answers with each of `statuses` in turn, and after those with 200."""

    def __init__(self, *statuses: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.statuses, self.url = list(statuses), f"http://127.0.0.1:{self.server_port}/"
        self.posts: list[dict[str, Any]] = []
        self.headers: list[Any] = []
        self.times: list[float] = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A sender may be killed half way."""


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.times.append(time.time())
        self.server.headers.append(self.headers)
        self.server.posts.append(post)
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def watching(store: Path, *arguments: str) -> Iterator[subprocess.Popen[str]]:
    """`wonted watch`, once it has subscribed. It is killed at the end, without warning."""
    command = [sys.executable, "-m", "wonted", "watch", *arguments, "--store", store]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as watcher:
        try:
            said = []
            for line in watcher.stderr:
                if line.startswith("Watching"):
                    break
                said.append(line)
            else:
                raise RuntimeError("".join(said))
            threading.Thread(target=list, args=[watcher.stderr], daemon=True).start()
            yield watcher
        finally:
            watcher.kill()
            watcher.wait()
