"""The SQLite file: its format, its transactions, and what its failures mean to the user."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from wonted.errors import WontedError

APPLICATION_ID = int.from_bytes(b"wntd")
# Nothing is learned inside a transaction, so a writer that takes this long is stuck.
BUSY_SECONDS = 60

FORMAT_1 = (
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
    # What `watch`, `serve` and `fleet` keep. `exhibits` holds each incident's rows or photo,
    # `pulses` each stream's status, and `chores` the files that have been processed.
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
)
TALLY = """INSERT INTO tallies
    VALUES (coalesce({0}.task, ''), {0}.state, {0}.severity, {0}.acknowledged, {1})
    ON CONFLICT (task, state, severity, acknowledged) DO UPDATE SET count = count + {1};"""
FORMAT_2 = (
    # Events that a receiver has not had yet. Numbers are never used again, so they give the order.
    """CREATE TABLE outbox (
        number INTEGER PRIMARY KEY AUTOINCREMENT, receiver TEXT NOT NULL, event TEXT NOT NULL)""",
    "CREATE INDEX outbox_by_receiver ON outbox (receiver, number)",
    # What a source of rows must remember between runs, such as its name at a broker.
    "CREATE TABLE sources (source TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (source, key))",
    # More cache: what a task's baseline, as `version` names it, made of a correction or a fault.
    """CREATE TABLE derived (
        task TEXT NOT NULL, key TEXT NOT NULL, version TEXT NOT NULL,
        digest TEXT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (task, key))""",
    # The watcher that fed a stream last, its feed's usual pause, and the tags of an unfinished row.
    "ALTER TABLE pulses ADD COLUMN owner TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE pulses ADD COLUMN pause REAL NOT NULL DEFAULT 0",
    "ALTER TABLE pulses ADD COLUMN tags TEXT NOT NULL DEFAULT ''",
    # What incidents are listed by. `began` is in Unix seconds, read as UTC where it is not `zoned`.
    "ALTER TABLE incidents ADD COLUMN severity INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE incidents ADD COLUMN peak REAL",
    "ALTER TABLE incidents ADD COLUMN began REAL NOT NULL DEFAULT 0",
    "ALTER TABLE incidents ADD COLUMN zoned INTEGER NOT NULL DEFAULT 1",
    "ALTER TABLE incidents ADD COLUMN acknowledged INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE incidents ADD COLUMN source TEXT",
    "ALTER TABLE incidents ADD COLUMN origin TEXT",
    """UPDATE incidents SET peak = json_extract(record, '$.peak'),
        acknowledged = lesson IS NOT NULL,
        severity = CASE json_extract(record, '$.severity')
            WHEN 'low' THEN 0 WHEN 'medium' THEN 1 ELSE 2 END,
        began = coalesce(strftime('%s', json_extract(record, '$.start')), strftime('%s', seen_at)),
        zoned = coalesce(json_extract(record, '$.start') GLOB '*[+-]??:??', 1)
        WHERE json_valid(record)""",
    """CREATE INDEX incidents_in_order ON incidents
        (state != 'opened', number DESC, state, severity, acknowledged, began, zoned)""",
    "CREATE INDEX incidents_of_task ON incidents (task, state != 'opened', number DESC)",
    "CREATE INDEX incidents_by_origin ON incidents (origin) WHERE origin IS NOT NULL",
    "DROP INDEX incidents_by_task",
    # Running counts of incidents, so that no list has to count them. '' stands for no task.
    """CREATE TABLE tallies (
        task TEXT, state TEXT, severity INTEGER, acknowledged INTEGER, count INTEGER NOT NULL,
        PRIMARY KEY (task, state, severity, acknowledged)) WITHOUT ROWID""",
    """INSERT INTO tallies SELECT coalesce(task, ''), state, severity, acknowledged, count(*)
        FROM incidents GROUP BY 1, 2, 3, 4""",
    f"CREATE TRIGGER incident_added AFTER INSERT ON incidents BEGIN {TALLY.format('new', 1)} END",
    f"CREATE TRIGGER incident_gone AFTER DELETE ON incidents BEGIN {TALLY.format('old', -1)} END",
    f"""CREATE TRIGGER incident_changed AFTER UPDATE OF state, severity, acknowledged ON incidents
        BEGIN {TALLY.format("old", -1)} {TALLY.format("new", 1)} END""",
    "CREATE TABLE comments (id TEXT NOT NULL, at TEXT NOT NULL, text TEXT NOT NULL)",
    "CREATE INDEX comments_by_id ON comments (id)",
    """CREATE TABLE history (
        task TEXT NOT NULL, level INTEGER NOT NULL, points INTEGER NOT NULL,
        first REAL NOT NULL, last REAL NOT NULL, content BLOB NOT NULL)""",
    "CREATE INDEX history_by_task ON history (task, level, points, first, last)",
)
# Each upgrades a store from the format before it. A new store goes through them all.
MIGRATIONS = (FORMAT_1, FORMAT_2)
FORMAT_VERSION = len(MIGRATIONS)

DAMAGED = "is damaged ({cause}). Restore it from a backup, or export the tasks that still open."
NOT_A_STORE = "is not a wonted store. Name another file for the store."
UNEXPLAINED = (
    f"is intact, but SQLite {sqlite3.sqlite_version} failed on it ({{cause}}). Please report this."
)
UNWRITABLE = {
    sqlite3.SQLITE_FULL: "was not changed: the disk is full. Free some space and try again.",
    sqlite3.SQLITE_IOERR: "was not changed ({cause}). Check the disk and its free space.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Name a file in a folder that you can write to.",
    sqlite3.SQLITE_READONLY: "is read-only. Make it and its folder writable, or use a copy.",
}
FAILURES = UNWRITABLE | {
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: NOT_A_STORE,
    sqlite3.SQLITE_BUSY: "is locked by another process. Try again when that has finished.",
    sqlite3.SQLITE_TOOBIG: "takes lessons of up to 1 GB. Teach fewer examples at a time.",
}


class StoreError(WontedError):
    """The store failed, through no fault of the input. The same call may succeed later."""


class Database:
    """One connection, shared by threads in turn. No file is made before the first write.

    Where the file is missing or cannot be written, a read-only substitute answers reads until the
    file changes.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.openings = 0
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._checkpointer: sqlite3.Connection | None = None
        self._substitute_for: object = None
        """The state of the files when a substitute was opened. None with the real connection."""

    def damaged(self, cause: str) -> StoreError:
        return self._failure(DAMAGED.format(cause=cause))

    def close(self) -> None:
        """Let go of the file. The next transaction opens it again."""
        with self._lock:
            if self.path is not None:
                for connection in filter(None, (self._checkpointer, self._connection)):
                    connection.close()
                self._connection = self._checkpointer = self._substitute_for = None

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing, on one consistent view of the store. An inner one joins the outer."""
        with self._lock:
            if self._connection is not None and self._connection.in_transaction:
                yield self._connection
                return
            with self._explaining(), _transaction(self._connect(write), write) as connection:
                yield connection
            if write:
                self._checkpoint(connection)

    def write_cache[T](self, write: Callable[[], T]) -> T:
        """Run a transaction whose loss costs only time: in memory, if the disk refuses it."""
        with self._lock, self._explaining():
            self._connect(write=False)
            if self._substitute_for is None:
                try:
                    with self.transaction(write=True):
                        return write()
                except StoreError as error:
                    if _code(error.__cause__) not in UNWRITABLE:
                        raise
            with _transaction(self._copy_in_memory(), write=True):
                return write()

    def _connect(self, write: bool) -> sqlite3.Connection:
        if self._substitute_for is not None and (
            write or self._substitute_for != self._file_state()
        ):
            self.close()
        if self._connection is not None:
            return self._connection
        if self.path is None:
            self._connection = self._migrated(self._open(":memory:"))
        elif write:
            self._connection = self._migrated(self._open(self.path))
        else:
            state = self._file_state()
            self._connection = self._open_existing(self.path)
            if self._connection is None:
                self._connection, self._substitute_for = self._substitute(self.path), state
        return self._connection

    def _open_existing(self, path: Path) -> sqlite3.Connection | None:
        """None if there is no store yet, or SQLite cannot write what it needs to open this one."""
        if not path.exists():
            return None
        connection = self._open(path)
        try:
            if self._format(connection):
                return self._migrated(connection)
        except sqlite3.Error as error:
            if _code(error) not in UNWRITABLE:
                raise
        connection.close()
        return None

    def _substitute(self, path: Path) -> sqlite3.Connection:
        """Reads the store without writing anything, not even the files that hold SQLite's locks."""
        if not path.exists():
            return self._migrated(self._open(":memory:"))
        if _size_and_time(f"{path}-wal"):  # commits that a killed writer left in the log
            unlocked = "win32-none" if os.name == "nt" else "unix-none"
            connection = self._open(f"{path.as_uri()}?mode=ro&vfs={unlocked}")
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # indexes the log in memory
        else:
            connection = self._open(f"{path.as_uri()}?immutable=1")
        if self._format(connection) == FORMAT_VERSION:
            return connection
        with closing(connection):
            return self._migrated(self._copy_of(connection))

    def _copy_in_memory(self) -> sqlite3.Connection:
        connection = self._connect(write=False)
        if connection.execute("PRAGMA database_list").fetchone()[2]:  # it has a file
            copy = self._copy_of(connection)
            self.close()
            self._connection, self._substitute_for = copy, self._file_state()
            return copy
        return connection

    def _copy_of(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        connection.backup(copy := self._open(":memory:"))
        return copy

    def _file_state(self) -> object:
        return _size_and_time(f"{self.path}"), _size_and_time(f"{self.path}-wal")

    def _open(self, target: Path | str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            target,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=isinstance(target, str),
        )
        weakref.finalize(self, connection.close)
        self.openings += 1
        return connection

    def _migrated(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        """The connection, once its store has this version's format."""
        try:
            outdated = self._format(connection) < FORMAT_VERSION
            connection.execute("PRAGMA wal_autocheckpoint = 0")  # see `_checkpoint`
            if outdated:
                with _transaction(connection, write=True):
                    _migrate(connection, self._format(connection))  # another process may have
        except BaseException:
            connection.close()
            raise
        return connection

    def _format(self, connection: sqlite3.Connection) -> int:
        """0 for an empty file, such as a first `learn` leaves when it is killed."""
        try:
            application, version, tables = connection.execute(
                "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                " FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        except UnicodeDecodeError as error:  # SQLite's message quotes the schema that it refused
            raise self.damaged("its schema is not text") from error
        # SQLite takes a file of one byte for an empty one, and would write over it.
        stray = self.path is not None and self.path.is_file() and self.path.stat().st_size == 1
        if application != APPLICATION_ID and (application or tables or stray):
            raise self._failure(NOT_A_STORE)
        if version > FORMAT_VERSION:
            raise self._failure(
                f"has format {version}, and this wonted reads up to {FORMAT_VERSION}."
                " Upgrade wonted."
            )
        return version if application else 0

    def _checkpoint(self, connection: sqlite3.Connection) -> None:
        """Let readers go on during later writes, and make the file whole without its log.

        Before SQLite 3.51.3, a checkpoint that races another connection's commit can lose pages
        (the "WAL-reset bug"). So a second connection makes it, while this one keeps writers out.
        The change is committed by now. Where this fails, the next write does it again.
        """
        if self.path is not None:
            with suppress(sqlite3.OperationalError):
                if self._checkpointer is None:
                    connection.execute("PRAGMA journal_mode = WAL")
                    self._checkpointer = self._open(self.path)
                with _transaction(connection, write=True):
                    self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            meaning = FAILURES.get(_code(error)) or (UNEXPLAINED if self._intact() else DAMAGED)
            raise self._failure(meaning.format(cause=error)) from error

    def _intact(self) -> bool:
        """Whether SQLite finds its pages in order, and its tables are those that were made."""
        if self._connection is None:
            return False
        tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
        with suppress(sqlite3.Error), closing(sqlite3.connect(":memory:")) as new:
            _migrate(new, 0)
            same = set(self._connection.execute(tables)) >= set(new.execute(tables))
            return same and self._connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return False

    def _failure(self, predicate: str) -> StoreError:
        return StoreError(f"{self.path or 'The store'} {predicate}")


@contextmanager
def _transaction(connection: sqlite3.Connection, write: bool) -> Iterator[sqlite3.Connection]:
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with connection:
        yield connection


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    for statements in MIGRATIONS[version:]:
        for statement in statements:
            connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _code(error: BaseException | None) -> int:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _size_and_time(file: str) -> tuple[int, int] | None:
    """None for a file that is missing or empty."""
    with suppress(OSError):
        if (stat := Path(file).stat()).st_size:
            return stat.st_size, stat.st_mtime_ns
    return None
