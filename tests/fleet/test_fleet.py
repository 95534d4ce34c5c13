import json
import os
import signal
from concurrent.futures import Future
from functools import partial
from operator import call

import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from benchmarks.live.plant import machine
from wonted import Detector, WontedError
from wonted.cli import app
from wonted.fleet.jobs import files_by_task
from wonted.fleet.running import Fleet
from wonted.fleet.workers import on_cluster, on_processes, usable_cores


def plant(folder, count, faults=()):
    """Machine n has a step of `faults[n]`."""
    folder.mkdir()
    for number in range(count):
        frame = machine(600, 2, number, 600 * bool(faults))
        frame.iloc[300:340, 0] += faults[number] if faults else 0
        frame.to_csv(folder / f"m{number}.csv", index=False)
    return files_by_task(folder, None)


def here(work, jobs):
    for job in jobs:
        future = Future()
        future.set_result(work(job))
        yield job, future


def states(detector, verb, files, workers=here, **options):
    return {each.task: each.state for each in Fleet(detector, verb, options).run(files, workers)}


def assert_as_one_by_one(detector, files, **options):
    plain, later = Detector(), machine(300, 2, 99)
    for name in files:
        plain.learn(name, files[name], **options)
    for name in files:
        assert_array_equal(detector.check(later, name).scores, plain.check(later, name).scores)


def test_the_commands_fail_a_bad_file_alone_and_rank_the_rest(tmp_path):
    def fleet(*arguments):
        options = ["--workers", "1", "--store", str(tmp_path / "plant.db")]
        return CliRunner().invoke(app, ["fleet", *map(str, arguments), *options])

    files = plant(tmp_path / "healthy", 3)
    (tmp_path / "healthy/broken.csv").write_text("a\n1\n")
    run = fleet("learn", tmp_path / "healthy")
    assert run.stdout == "Taught 3 tasks.\n"
    assert run.stderr.startswith("broken: broken.csv has too few rows")
    assert "1 of 4 machines failed" in str(run.exception)
    assert "3 had the lesson already" in fleet("learn", tmp_path / "healthy").stdout
    assert_as_one_by_one(detector := Detector(tmp_path / "plant.db"), files)

    today = plant(tmp_path / "today", 3, faults=[1.5, 0, 9])
    run = fleet("check", tmp_path / "today", "--fail-on-alarm")
    assert run.exit_code == 1
    assert [line.split()[0] for line in run.stdout.splitlines()[3:]] == ["m2", "m0"]
    for found in json.loads(fleet("check", tmp_path / "today", "--json").stdout)["machines"]:
        checked = detector.check(today[found["task"]], found["task"]).to_dict()
        assert (found["state"], found["incidents"]) == ("skipped", checked["incidents"])


def test_work_is_done_again_only_if_its_file_or_task_changed(tmp_path):
    detector, files = Detector(), plant(tmp_path / "healthy", 3)
    states(detector, "learn", files)
    states(detector, "check", files)
    detector.set("m0", threshold=2)
    assert states(detector, "check", files) == {"m0": "done", "m1": "skipped", "m2": "skipped"}
    detector.forget("m0")
    machine(600, 2, 50).to_csv(files["m1"][0], index=False)
    assert states(detector, "learn", files) == {"m0": "done", "m1": "done", "m2": "skipped"}
    assert [len(detector.lessons(name)) for name in files] == [1, 2, 1]


def test_a_lesson_that_was_taught_meanwhile_is_not_overwritten(tmp_path):
    detector, files = Detector(), plant(tmp_path / "healthy", 1)

    def overtaken(work, jobs):
        for finished in here(work, jobs):
            detector.learn("m0", machine(200, 2, 7))
            yield finished

    assert states(detector, "learn", files, overtaken) == {"m0": "failed"}
    assert [lesson.count for lesson in detector.lessons("m0")] == [200]


def test_arcade_lessons_run_in_order(tmp_path):
    detector, files = Detector(), plant(tmp_path / "healthy", 2)
    assert {*states(detector, "learn", files, method="arcade").values()} == {"done"}
    assert_as_one_by_one(detector, files, method="arcade")


def test_tasks_are_named_by_file_subfolder_or_pattern(tmp_path):
    for name in ("p1_jan.csv.gz", "p1_feb.csv", "p2_line/a.png", "p2_line/b/c.png", ".hidden.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def sizes(pattern):
        return {name: len(files) for name, files in files_by_task(tmp_path, pattern).items()}

    assert sizes(None) == {"p1_feb": 1, "p1_jan": 1, "p2_line": 2}
    assert sizes(r"^(p\d)_") == {"p1": 2, "p2": 2}
    with pytest.raises(WontedError, match="no name in p2_line"):
        sizes("p1")
    with pytest.raises(WontedError, match="no regular expression"):
        sizes("(")


def test_a_job_that_kills_its_process_fails_alone():
    jobs = [partial(abs, -1), partial(os._exit, 1), *(partial(abs, n) for n in range(2, 8))]
    finished = dict(on_processes(call, jobs, 1))
    assert finished.pop(jobs[1]).exception()
    assert sorted(future.result() for future in finished.values()) == [*range(1, 8)]


def test_a_cluster_that_loses_a_worker_gives_the_same_tasks(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr("wonted.fleet.workers.CONNECT_SECONDS", 180)
    detector, files = Detector(), plant(tmp_path / "healthy", 16)
    local = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **local) as cluster,
        Client(cluster, timeout=180) as client,
    ):
        pids = client.run(os.getpid)
        workers = partial(on_cluster, address=cluster.scheduler_address, warn=print)
        outcomes = Fleet(detector, "learn", {}).run(files, workers)
        first = next(outcomes)
        os.kill(next(iter(pids.values())), signal.SIGKILL)
        assert [outcome.state for outcome in (first, *outcomes)] == ["done"] * len(files)
    assert_as_one_by_one(detector, files)


def test_a_scheduler_without_workers_is_named_and_given_up(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("wonted.fleet.workers.NO_WORKER_SECONDS", 0)
    monkeypatch.setattr("wonted.fleet.workers.POLL_SECONDS", 0.01)
    said = []
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        pytest.raises(WontedError, match=r"no workers\. Start one"),
    ):
        list(on_cluster(abs, [1], cluster.scheduler_address, said.append))
    assert "Waiting" in said[0]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_only_the_cores_that_may_be_used_are_counted():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)
