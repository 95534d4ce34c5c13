"""The file itself: its migration, disks that take no writes, and what counts as damage."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.signals import FAULT, machine
from wonted import Detector, WontedError
from wonted.store import database

FORMAT_1 = Path(__file__).with_name("format-1.db")
# Run before READER. Root may write anywhere, until it gives up its capabilities.
DISKS = {
    "read-only": """
import ctypes, os
if os.geteuid() == 0:
    assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()) == 0
""",
    "full": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))",
}
READER = """
import json, sys
from tests.signals import faulty, machine
from wonted import Detector, WontedError
warm = Detector()  # Numba's cache is on another disk
warm.learn("warm", machine(400)), warm.check(faulty())
exec(sys.argv[2])
detector, copy = Detector(sys.argv[1]), Detector()
alarms = detector.check(faulty(), "nearest").alarms.tolist()
try:
    detector.set("nearest", threshold=3)
except WontedError as error:
    print(json.dumps([alarms, detector.copy_to(copy), str(error)]))
"""


def run(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def layout(path):
    return run(path, "SELECT name, sql FROM sqlite_master ORDER BY name")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "disk").mkdir()
    return Path(shutil.copy(FORMAT_1, tmp_path / "disk"))


def test_a_migrated_store_is_like_a_new_one_and_keeps_every_row(old, tmp_path):
    tables = [name for (name,) in run(old, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    before = {table: run(old, f"SELECT * FROM {table}") for table in tables}
    Detector(old).close()
    Detector(tmp_path / "new.db").learn("pump", machine(400))
    assert layout(old) == layout(tmp_path / "new.db")
    assert run(old, "PRAGMA user_version") == [(2,)]
    for table, rows in before.items():
        kept = run(old, f"SELECT * FROM {table}")
        assert [new[: len(row)] for new, row in zip(kept, rows, strict=True)] == rows


def test_a_migration_that_fails_half_way_leaves_the_old_format(old, monkeypatch):
    before = layout(old)
    monkeypatch.setattr(database, "MIGRATIONS", (database.FORMAT_1, (*database.FORMAT_2, "FAIL")))
    with pytest.raises(WontedError):
        Detector(old)
    assert (layout(old), run(old, "PRAGMA user_version")) == (before, [(1,)])


@pytest.mark.skipif(sys.platform != "linux", reason="it limits a process as Linux does")
@pytest.mark.parametrize(
    ("disk", "state"),
    [("read-only", "format 1"), ("read-only", "writer killed"), ("full", "current")],
)
def test_a_store_that_cannot_be_written_is_checked_against_and_copied(old, disk, state):
    run(old, "UPDATE learned SET version = 'stale'")
    if state != "format 1":
        Detector(old).close()
    if state == "writer killed":  # with a commit that is only in the log
        with closing(sqlite3.connect(old, isolation_level=None)) as writer:
            writer.execute("DELETE FROM tasks WHERE name = 'arcade'")
            left = {file: file.read_bytes() for file in (old, Path(f"{old}-wal"))}
        for file, content in left.items():
            file.write_bytes(content)
    before = old.read_bytes()
    if disk == "read-only":
        for path in (*old.parent.iterdir(), old.parent):
            path.chmod(0o555)
    command = [sys.executable, "-c", READER, old, DISKS[disk]]
    done = subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[2], text=True)
    old.parent.chmod(0o755)
    assert done.stderr == ""
    alarms, copied, refusal = json.loads(done.stdout)
    assert all(alarms[FAULT])
    assert not any(alarms[:300])
    assert ("nearest" in copied, "arcade" in copied) == (True, state != "writer killed")
    assert "damaged" not in refusal
    assert old.read_bytes() == before


@pytest.mark.parametrize(("text", "bit"), [(b"tablepulses", 0x80), (b"name TEXT PRIMARY", 0x01)])
def test_a_flipped_bit_in_the_schema_is_damage(old, text, bit):
    content = bytearray(old.read_bytes())
    content[content.index(text) + (8 if bit == 0x80 else 0)] ^= bit
    old.write_bytes(content)
    with pytest.raises(WontedError, match="is damaged"):
        Detector(old).tasks()


def test_a_statement_that_sqlite_does_not_know_is_no_damage(old):
    store = Detector(old).store
    with pytest.raises(WontedError, match="is intact, but SQLite 3"), store.transaction() as sql:
        sql.execute("SELECT FROM THE FUTURE")


def test_no_checkpoint_runs_while_another_connection_could_commit(old, monkeypatch):
    locked_out, connect = [], sqlite3.connect

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(old, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    locked_out.append(False)
                except sqlite3.OperationalError:
                    locked_out.append(True)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    detector = Detector(old)
    detector.set("nearest", threshold=2)
    assert set(locked_out) == {True}
    with detector.store.transaction() as connection:
        assert connection.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
