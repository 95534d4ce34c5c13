"""The SQLite file: its format, its transactions, and what its failures mean to the user."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wonted.errors import WontedError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"wntd")
# Nothing is learned inside a transaction, so a writer that takes this long is stuck.
BUSY_SECONDS = 60

SCHEMA = (
    # Lessons, priors and masks, each kept once under its checksum.
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
    """CREATE TABLE tasks (
        name TEXT PRIMARY KEY, grouping TEXT NOT NULL, latest INTEGER NOT NULL,
        digest TEXT NOT NULL, record BLOB NOT NULL)""",
    "CREATE INDEX tasks_by_grouping ON tasks (grouping)",
    "CREATE INDEX tasks_by_latest ON tasks (latest)",
    "CREATE TABLE uses (task TEXT NOT NULL, blob TEXT NOT NULL, PRIMARY KEY (task, blob))",
    "CREATE INDEX uses_by_blob ON uses (blob)",
    # The cache: one row for a group's state, with task '', and one for each task's calibration.
    """CREATE TABLE learned (
        grouping TEXT NOT NULL, task TEXT NOT NULL, version TEXT NOT NULL,
        digest TEXT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (grouping, task))""",
    # What `watch`, `serve` and `fleet` keep: see the modules beside this one, of the same names.
    """CREATE TABLE incidents (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, task TEXT, state TEXT NOT NULL,
        seen_at TEXT NOT NULL, record TEXT NOT NULL, lesson TEXT)""",
    "CREATE INDEX incidents_by_task ON incidents (task, state)",
    "CREATE TABLE exhibits (incident INTEGER PRIMARY KEY, content BLOB NOT NULL)",
    """CREATE TABLE streams (
        task TEXT, feed TEXT, state TEXT NOT NULL, seen BLOB NOT NULL, scores BLOB NOT NULL,
        PRIMARY KEY (task, feed))""",
    """CREATE TABLE pulses (
        task TEXT, feed TEXT, rows INTEGER NOT NULL, score REAL, pushed_at REAL NOT NULL,
        unseen BLOB NOT NULL, PRIMARY KEY (task, feed))""",
    """CREATE TABLE chores (
        purpose TEXT, name TEXT, mark TEXT NOT NULL, outcome TEXT NOT NULL,
        PRIMARY KEY (purpose, name))""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

DAMAGED = "is damaged ({cause}). Restore it from a backup, or export the tasks that still open."
NOT_A_STORE = "is not a wonted store. Name another file for the store."
FAILURES = {
    sqlite3.SQLITE_NOTADB: NOT_A_STORE,
    sqlite3.SQLITE_FULL: "was not changed: the disk is full. Free some space and try again.",
    sqlite3.SQLITE_IOERR: "was not changed ({cause}). Check the disk and its free space.",
    sqlite3.SQLITE_BUSY: "is locked by another process. Try again when that has finished.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Name a file in a folder that you can write to.",
    sqlite3.SQLITE_READONLY: "is read-only. Make it and its folder writable, or use a copy.",
    sqlite3.SQLITE_TOOBIG: "takes lessons of up to 1 GB. Teach fewer examples at a time.",
}


class Database:
    """One connection, shared by threads in turn. No file is made before the first write."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._on_disk = False
        self.openings = 0

    def damaged(self, cause: str) -> WontedError:
        return self._failure(DAMAGED.format(cause=cause))

    def close(self) -> None:
        """Let go of the file. The next transaction opens it again."""
        with self._lock:
            if self._on_disk and self._connection is not None:
                self._connection.close()
                self._connection, self._on_disk = None, False

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing, on one consistent view of the store. An inner one joins the outer."""
        with self._lock:
            if self._connection is not None and self._connection.in_transaction:
                yield self._connection
                return
            try:
                connection = self._connect(write)
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                with connection:
                    yield connection
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                raise self._failure(FAILURES.get(code, DAMAGED).format(cause=error)) from error
            if write:
                _settle(connection)

    def _connect(self, write: bool) -> sqlite3.Connection:
        # Until there is a store on disk, an empty one in memory answers reads.
        if self.path is not None and not self._on_disk and (write or self.path.exists()):
            connection = self._open(self.path)
            if not self._holds_store(connection):
                if not write:
                    connection.close()
                    return self._in_memory()
                self._create(connection)
            self._connection, self._on_disk = connection, True
        return self._connection or self._in_memory()

    def _in_memory(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = self._open(":memory:")
            self._create(self._connection)
        return self._connection

    def _create(self, connection: sqlite3.Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            if not self._holds_store(connection):  # another process may have just made it
                for statement in SCHEMA:
                    connection.execute(statement)

    def _open(self, target: Path | str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            target, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        weakref.finalize(self, connection.close)
        self.openings += 1
        return connection

    def _holds_store(self, connection: sqlite3.Connection) -> bool:
        """False for an empty file, such as a first `learn` leaves when it is killed."""
        application, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        # SQLite takes a file of one byte for an empty one, and would write over it.
        stray = self.path is not None and self.path.is_file() and self.path.stat().st_size == 1
        if application != APPLICATION_ID and (application or tables or stray):
            raise self._failure(NOT_A_STORE)
        if version > FORMAT_VERSION:
            raise self._failure(
                f"has format {version}, and this wonted reads up to {FORMAT_VERSION}."
                " Upgrade wonted."
            )
        return application == APPLICATION_ID

    def _failure(self, predicate: str) -> WontedError:
        return WontedError(f"{self.path or 'The store'} {predicate}")


def _settle(connection: sqlite3.Connection) -> None:
    """Let readers go on during later writes, and make the file whole without its log.

    The change is committed by now. Where this fails, the next write does it again.
    """
    with suppress(sqlite3.OperationalError):
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
