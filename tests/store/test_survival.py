"""A store keeps what it was taught, through kills, a full disk, other processes and damage."""

import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.signals import faulty, machine
from wonted import Detector, WontedError

# Teaches the task named second as many lessons as the third argument says, each of 5,000 rows.
TEACHER = """
import sys, numpy as np, wonted
detector, random = wonted.Detector(sys.argv[1]), np.random.default_rng()
for _ in range(int(sys.argv[3])):
    detector.learn(sys.argv[2], random.normal(size=5000))
    print(flush=True)
"""


def teacher(store, task, lessons, prelude=""):
    command = [sys.executable, "-c", prelude + TEACHER, store, task, str(lessons)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def store(tmp_path):
    with Detector(tmp_path / "plant.db") as detector:
        detector.learn("pump", machine())
    return tmp_path / "plant.db"


def damage(store, table, column):
    with sqlite3.connect(store) as connection:
        (content,) = connection.execute(f"SELECT {column} FROM {table}").fetchone()
        connection.execute(f"UPDATE {table} SET {column} = ?", [content[:-1] + b"\x55"])


@pytest.mark.parametrize(
    "statement", ["INSERT OR REPLACE INTO blobs", "INSERT OR REPLACE INTO learned"]
)
def test_a_kill_in_the_middle_of_a_write_leaves_no_trace(store, statement):
    before = Detector(store).check(faulty()).scores
    prelude = f"""
import os, sqlite3
def connect(*args, real=sqlite3.connect, **options):
    connection = real(*args, **options)
    connection.set_trace_callback(lambda sql: {statement!r} in sql and os.kill(os.getpid(), 9))
    return connection
sqlite3.connect = connect
"""
    with teacher(store, "fan", 1, prelude) as process:
        assert process.wait() == -9
    assert Detector(store).tasks() == ["pump"]
    assert_array_equal(Detector(store).check(faulty()).scores, before)


def test_a_kill_while_a_known_fault_is_added_loses_nothing_and_two_writers_keep_theirs(store):
    adder = """
import os, sys, numpy as np, wonted
from tests.signals import faulty
detector = wonted.Detector(sys.argv[1])
if sys.argv[2] == "killed":
    with detector.store.transaction() as connection:
        connection.set_trace_callback(lambda sql: "INTO blobs" in sql and os.kill(os.getpid(), 9))
for seed in range(4):
    detector.add_fault("pump", faulty(seed=seed + len(sys.argv[2]) * 9)[600:700], sys.argv[2])
"""
    names = "killed", "a", "bb"
    adders = [subprocess.Popen([sys.executable, "-c", adder, store, name]) for name in names]
    assert [process.wait() for process in adders] == [-9, 0, 0]
    assert sorted(fault.name for fault in Detector(store).faults("pump")) == ["a"] * 4 + ["bb"] * 4
    assert min(Detector(store).fault_scores("pump")) > 1


def test_a_full_disk_is_named_and_loses_nothing(store):
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))\n"
    _, errors = teacher(store, "fan", 1, prelude).communicate()
    assert "was not changed" in errors.splitlines()[-1]
    assert Detector(store).tasks() == ["pump"]


def test_two_writers_lose_no_lesson_while_a_reader_goes_on(tmp_path):
    path = tmp_path / "new.db"
    writers = [teacher(path, "fan", 8) for _ in range(2)]
    reader = Detector(path)
    for _ in writers[0].stdout:
        assert np.isfinite(reader.check(np.zeros(50), "fan").scores).all()
    assert [writer.communicate()[1] for writer in writers] == ["", ""]
    assert [lesson.number for lesson in reader.lessons("fan")] == list(range(1, 17))


def test_a_change_from_elsewhere_is_picked_up(store):
    detector = Detector(store)
    assert detector.check(faulty()).incidents
    Detector(store).learn("pump", faulty())
    assert not detector.check(faulty()).incidents


def test_the_file_alone_is_the_whole_store(store, tmp_path):
    detector = Detector(store)
    detector.learn("fan", machine(seed=1))
    assert Detector(shutil.copy(store, tmp_path / "copy.db")).tasks() == ["fan", "pump"]


def test_damaged_state_is_learned_again(store):
    before = Detector(store).check(faulty()).scores
    damage(store, "learned", "content")
    assert_array_equal(Detector(store).check(faulty()).scores, before)


def test_a_damaged_lesson_is_named_and_can_be_forgotten(store):
    damage(store, "blobs", "content")
    with pytest.raises(WontedError, match=r'damaged \(lesson 1 of task "pump"'):
        Detector(store).learn("pump", machine(seed=1))
    Detector(store).forget("pump")
    assert Detector(store).tasks() == []


def test_a_damaged_record_is_named(store):
    damage(store, "tasks", "record")
    with pytest.raises(WontedError, match=r'damaged \(the record of task "pump"'):
        Detector(store).check(faulty())


def test_a_cut_off_file_is_named(store):
    store.write_bytes(store.read_bytes()[:20_000])
    with pytest.raises(WontedError, match="is damaged"):
        Detector(store).check(faulty())


@pytest.mark.parametrize("content", [b"x", b"time,value\n" * 100, None])
def test_another_file_is_refused_and_left_as_it_was(tmp_path, content):
    path = tmp_path / "other.db"
    if content is None:
        sqlite3.connect(path).execute("CREATE TABLE orders (id)").connection.close()
    else:
        path.write_bytes(content)
    before = path.read_bytes()
    with pytest.raises(WontedError, match="not a wonted store"):
        Detector(path).learn("pump", machine())
    assert path.read_bytes() == before


def test_a_later_format_asks_for_an_upgrade(store):
    sqlite3.connect(store).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(WontedError, match="Upgrade wonted"):
        Detector(store)


def test_no_file_is_made_until_a_lesson_succeeds(tmp_path):
    detector = Detector(tmp_path / "plant.db")
    with pytest.raises(WontedError):
        detector.learn("pump", machine(5))
    assert detector.tasks() == list(tmp_path.iterdir()) == []


def test_forgetting_removes_the_lessons_that_no_other_task_has(store):
    detector = Detector(store)
    detector.learn("twin", machine())
    counts = []
    for task in ("pump", "twin"):
        detector.forget(task)
        counts += sqlite3.connect(store).execute("SELECT count(*) FROM blobs").fetchone()
    assert counts == [1, 0]


def test_copied_tasks_score_the_same_and_replace_only_when_told(store):
    source, target = Detector(store), Detector()
    target.learn("pump", machine(seed=1))
    own = target.check(faulty()).scores
    with pytest.raises(WontedError, match="--replace"):
        source.copy_to(target)
    source.copy_to(target, replace=True)
    assert_array_equal(target.check(faulty()).scores, source.check(faulty()).scores)
    target.undo("pump")
    assert_array_equal(target.check(faulty()).scores, own)
