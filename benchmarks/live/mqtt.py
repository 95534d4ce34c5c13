"""`watch` on a real broker: killed again and again, and under the load of a plant."""

import json
import random
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.live.broker import Broker, Receiver, watching
from benchmarks.live.plant import NOISE, TAUGHT_ROWS, machine
from benchmarks.tables import print_table
from wonted import Detector
from wonted.store.stream_log import stream_statuses

CHANNELS, GROSS = 8, 100 * NOISE
FAULT_EVERY, FAULT_ROWS, ROWS_A_SECOND, KILLS_TO_A_RESTART = 400, 10, 50, 10
PATIENCE_SECONDS = 120
# Each task gets this many rows at first, so that its stream is as large as it will ever be.
WARM_ROWS = 1500


def kills(count: int = 100) -> None:
    """Two tasks are fed steadily: one rows with times, and one rows without.

    A row without a time cannot be known again by its content, so only it tests the receipts.
    """
    chance, done = random.Random(0), threading.Event()
    values, sent = machine(ROWS_A_SECOND * 20 * count + 1000, 2, 1), 0
    faults = np.arange(FAULT_EVERY // 2, len(values) - FAULT_ROWS, FAULT_EVERY)
    values.iloc[(faults[:, None] + np.arange(FAULT_ROWS)).ravel(), 1] += GROSS
    gate = threading.Lock()

    def feed() -> None:
        nonlocal sent
        for row in values.to_dict("records"):
            with gate:
                timed = json.dumps({"time": 1_750_000_000 + sent, **row})
                publisher.publish("plant/timed", timed, qos=1)
                # If the broker stopped now, the gateway would send this row twice.
                publisher.publish("plant/untimed", json.dumps(row), qos=1).wait_for_publish()
                sent += 1
            if done.wait(1 / ROWS_A_SECOND):
                return

    with tempfile.TemporaryDirectory() as folder, Receiver() as receiver, ExitStack() as service:
        broker, detector = Broker(Path(folder)), Detector(store := Path(folder, "plant.db"))
        detector.learn("untimed", machine(TAUGHT_ROWS, 2, 0))
        detector.learn("timed", _timed(machine(TAUGHT_ROWS, 2, 0)))
        arguments = broker.url("plant/+"), "--webhook", receiver.url, "--silence", "0"
        service.enter_context(broker.running())
        with watching(store, *arguments):
            pass
        with broker.publisher() as publisher:
            (feeder := threading.Thread(target=feed)).start()
            for kill in range(1, count + 1):
                with watching(store, *arguments):
                    time.sleep(chance.uniform(0, 1.5))
                    if kill % KILLS_TO_A_RESTART == 0:
                        with gate:
                            service.close()
                            service.enter_context(broker.running())
                            while not publisher.is_connected() or publisher.publish("up").rc:
                                time.sleep(0.05)
                            time.sleep(0.6)
                        time.sleep(chance.uniform(0, 1))
            done.set()
            feeder.join()
        with watching(store, *arguments) as watcher:
            _wait(
                lambda: min(each.rows for each in stream_statuses(detector.store).values()) >= sent
            )
            time.sleep(2)
            watcher.terminate()
            watcher.wait()
        stored = {task: status.rows for task, status in stream_statuses(detector.store).items()}

    planted, table = faults[faults < sent], []
    for task, rows in stored.items():
        told = [
            post for post in receiver.posts if (post["task"], post["event"]) == (task, "opened")
        ]
        starts = np.array([post["start_row"] for post in told if post["severity"] == "high"])
        table.append(
            {
                "task": task,
                "rows sent": sent,
                "stored": rows,
                "faults": len(planted),
                "received, at their row": sum(np.abs(starts - row).min() <= 3 for row in planted),
                "posted twice": len(told) - len({post["id"] for post in told}),
            }
        )
    print_table(f"{count} kills, and {count // KILLS_TO_A_RESTART} restarts of the broker", table)


def plant(tasks: int = 200, seconds: int = 60) -> None:
    """Each task gets a row of 8 channels a second. Every 20 seconds, one gets a gross fault."""
    names, rows = [f"pump-{number}" for number in range(tasks)], WARM_ROWS + seconds
    first = int(time.time())
    later = [machine(rows, CHANNELS, 1 + n, TAUGHT_ROWS) for n in range(tasks)]
    later = [frame.assign(time=first + np.arange(rows)) for frame in later]
    faults = {second: second * 7 % tasks for second in range(15, seconds - 5, 20)}
    for second, number in faults.items():
        later[number].iloc[WARM_ROWS + second :, 3] += GROSS
    messages = [[json.dumps(row) for row in f[WARM_ROWS:].to_dict("records")] for f in later]
    samples, sent_at = [], {}

    with tempfile.TemporaryDirectory() as folder, Receiver() as receiver:
        broker, detector = Broker(Path(folder)), Detector(store := Path(folder, "plant.db"))
        for number, name in enumerate(names):
            detector.learn(name, _timed(machine(TAUGHT_ROWS, CHANNELS, 1000 + number)))
        patient = "--silence", "600"  # the first tasks wait for the last to be warm
        notify = receiver.url.replace("http", "json")
        with (
            broker.running(),
            watching(store, broker.url("plant/+"), "--notify", notify, *patient) as watcher,
            broker.publisher() as publisher,
        ):
            for name, frame in zip(names, later, strict=True):
                publisher.publish(f"plant/{name}", json.dumps(frame[:WARM_ROWS].to_dict("list")), 1)
            _wait(lambda: len(stream_statuses(detector.store)) == tasks)
            start, (cpu, _), span = time.monotonic(), _usage(watcher.pid), seconds // 6
            for second in range(seconds):
                for number, name in enumerate(names):
                    time.sleep(max(start + second + number / tasks - time.monotonic(), 0))
                    publisher.publish(f"plant/{name}", messages[number][second], qos=1)
                    if faults.get(second) == number:
                        sent_at[name] = time.time()
                if (second + 1) % span == 0:
                    (before, (cpu, memory)) = cpu, _usage(watcher.pid)
                    samples.append(
                        {"second": second + 1, "cores": (cpu - before) / span, "MB": memory}
                    )
            _wait(
                lambda: min(each.rows for each in stream_statuses(detector.store).values()) == rows
            )

    print_table(f"{tasks} tasks of {CHANNELS} channels, a row a second each", samples)
    told = list(
        zip(receiver.times, (f"{p['title']} {p['message']}" for p in receiver.posts), strict=True)
    )
    delays = [
        {
            "fault in": name,
            "seconds": min(t - at for t, text in told if t > at and f"{name} " in text),
        }
        for name, at in sent_at.items()
    ]
    print_table(f"From a fault's first row to its notification, of {len(told)} in all", delays)


def _timed(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(time=pd.date_range("2025-01-01", periods=len(frame), freq="s", tz="UTC"))


def _wait(condition: object) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)


def _usage(pid: int) -> tuple[float, int]:
    """A process's CPU seconds and megabytes, from Linux's /proc."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / 100, round(int(fields[21]) * 4096 / 1e6)
