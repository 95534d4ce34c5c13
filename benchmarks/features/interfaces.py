"""The same few verbs through Python, the command line and HTTP, on the store `wonted.db`."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.live.plant import served
from wonted import Detector

STORE = Path("wonted.db")


class Python:
    def __init__(self) -> None:
        self.detector = Detector(STORE)

    def learn(self, task: str, path: Path, **options: object) -> None:
        self.detector.learn(task, path, **options)

    def check(self, task: str, path: Path) -> None:
        self.detector.check(path, task)

    def fault(self, task: str, path: Path, name: str) -> None:
        self.detector.add_fault(task, path, name=name)

    def stream(self, task: str, path: Path, block: int) -> None:
        stream = self.detector.stream(task)
        for rows in pd.read_csv(path, chunksize=block):
            stream.push(rows)
        stream.close()


class CommandLine:
    def learn(self, task: str, path: Path, **options: object) -> None:
        self._run("learn", task, path, *(f"--{key}={value}" for key, value in options.items()))

    def check(self, task: str, path: Path) -> None:
        self._run("check", path, "--task", task)

    def fault(self, task: str, path: Path, name: str) -> None:
        self._run("fault", task, path, "--name", name)

    def stream(self, task: str, path: Path, block: int) -> None:
        self._run("watch", "--task", task, feed=path.read_bytes())

    def _run(self, *arguments: object, feed: bytes | None = None) -> None:
        command = [sys.executable, "-m", "wonted", *map(str, arguments)]
        subprocess.run(command, input=feed, stdout=subprocess.DEVNULL, check=True)


@dataclass
class Http:
    client: httpx.Client

    def learn(self, task: str, path: Path, **options: object) -> None:
        self._upload(f"/tasks/{task}/learn", path, **options)

    def check(self, task: str, path: Path) -> None:
        self._upload("/check", path, task=task)

    def fault(self, task: str, path: Path, name: str) -> None:
        self._upload(f"/faults/{task}", path, name=name)

    def stream(self, task: str, path: Path, block: int) -> None:
        header, *lines = path.read_bytes().splitlines(keepends=True)
        for first in range(0, len(lines), block):
            rows = b"".join([header, *lines[first : first + block]])
            sent = {"content": rows, "headers": {"Content-Type": "text/csv"}}
            self.client.post(f"/tasks/{task}/rows", **sent).raise_for_status()
        self.client.post(f"/tasks/{task}/close").raise_for_status()

    def _upload(self, route: str, path: Path, **options: object) -> None:
        paths = path.iterdir() if path.is_dir() else [path]
        files = [("files", (each.name, each.read_bytes())) for each in paths]
        self.client.post(route, files=files, params=options).raise_for_status()


type Interface = Python | CommandLine | Http
INTERFACES = ("Python", "Command line", "HTTP")


@contextmanager
def opened(name: str) -> Iterator[Interface]:
    if name == "HTTP":
        with served(STORE) as (client, _):
            yield Http(client)
    else:
        yield Python() if name == "Python" else CommandLine()
