"""Tables and photos that are dropped into a folder. Each is checked once, as a whole."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

from wonted.errors import WontedError
from wonted.live.checks import Checked, checks_of, keep, unreadable
from wonted.live.monitor import Monitor
from wonted.phrases import counted, listed
from wonted.reading.files import readable_files
from wonted.store.database import StoreError
from wonted.store.run_state import ProcessedFiles, fingerprint

# Polling also works on network shares, where nothing announces a new file.
POLL_SECONDS = 0.5
# A file of this suffix is still being written, and will be renamed.
UNFINISHED_SUFFIX = ".part"


def watch_folder(
    folder: Path,
    monitor: Monitor,
    task: str | None,
    stop: threading.Event,
    warn: Callable[[str], None],
    settle: float,
) -> None:
    dropped = DropFolder(folder, monitor, task, settle, warn)
    warn(f"Watching {folder.resolve()}.")
    while not stop.wait(POLL_SECONDS):
        for file in takewhile(lambda _: not stop.is_set(), dropped.finished_files()):
            dropped.check(file)


class DropFolder:
    def __init__(
        self,
        folder: Path,
        monitor: Monitor,
        task: str | None,
        settle: float,
        warn: Callable[[str], None],
    ) -> None:
        self._folder, self._monitor, self._task = folder.resolve(), monitor, task
        self._settle, self._warn = settle, warn
        self._processed = ProcessedFiles(monitor.detector.store, f"watch {task or ''}")
        self._present = True
        self._listing: dict[str, tuple[int, int]] = {}
        self._settling: dict[Path, tuple[str, float]] = {}
        """Each new or changed file's fingerprint, and when that was taken."""
        self._unchecked: dict[Path, str] = {}
        self._skipped: set[Path] = set()

    def finished_files(self) -> list[Path]:
        """The files that are not checked yet, and that nothing has written to for a while."""
        if (present := os.path.isdir(self._folder)) != self._present:  # noqa: PTH112 - never raises
            gone = f"warning: {self._folder} is gone. Nothing is checked until it is back."
            self._warn(f"note: {self._folder} is back." if present else gone)
            self._present = present
        now, before, self._listing = time.monotonic(), self._listing, _listing(self._folder)
        for name in {name for name, _ in before.items() ^ self._listing.items()}:
            self._settling.pop(file := Path(name), None)
            self._unchecked.pop(file, None)
            with suppress(OSError):  # it is gone
                self._settling[file] = fingerprint([file]), now
        if settled := [f for f, (_, since) in self._settling.items() if now - since > self._settle]:
            self._admit({file: self._settling.pop(file)[0] for file in settled})
        return [file for file in self._unchecked if not _unfinished(file)]

    def check(self, file: Path) -> None:
        stamp = self._unchecked[file]
        notes: tuple[str, ...] = ()
        try:
            result = self._monitor.detector.check(file, self._task)
            checks, notes = list(checks_of(result, self._monitor.incidents)), result.notes
        except StoreError:  # the file is not to blame, and must be checked after all
            raise
        except (WontedError, OSError) as error:
            checks = [Checked(self._task, file.name, stamp, [unreadable(self._task, error, stamp)])]
        with suppress(FileNotFoundError):
            if fingerprint([file]) != stamp:  # it was not finished after all
                return
        found = [each for check in checks for each in check.found]
        keep(self._monitor, checks, partial(self._processed.put, str(file), stamp, True))
        del self._unchecked[file]
        self._warn(f"Checked {file.relative_to(self._folder)}: {counted(len(found), 'incident')}.")
        for note in notes:
            self._warn(f"note: {note}")

    def _admit(self, settled: dict[Path, str]) -> None:
        """Queue the tables and photos that no run has checked, and name the other files once."""
        for file in readable_files(self._folder):
            stamp = settled.pop(file, None)
            if stamp and not self._processed.outcome(str(file), stamp):
                self._unchecked[file] = stamp
        skipped = {file for file in settled if file.suffix != UNFINISHED_SUFFIX} - self._skipped
        if skipped:
            names = sorted(str(file.relative_to(self._folder)) for file in skipped)
            self._warn(f"note: Skipped what is hidden, or no table or photo: {listed(names)}.")
            self._skipped |= skipped


def _listing(folder: Path) -> dict[str, tuple[int, int]]:
    """Each file's size and modification time. It runs at every poll, so it makes no `Path`."""
    listing: dict[str, tuple[int, int]] = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):  # it has just been moved away
                if entry.is_dir(follow_symlinks=False):
                    listing |= _listing(Path(entry))
                elif entry.is_file():
                    listing[entry.path] = entry.stat().st_size, entry.stat().st_mtime_ns
    return listing


def _unfinished(file: Path) -> bool:
    """Whether it is empty or, as far as can be told, still open for writing."""
    try:
        with file.open("rb") as opened:
            if sys.platform == "linux":  # which refuses a lease while anyone writes to the file
                import fcntl

                fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)  # one that does no harm
                fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except OSError:  # leases are only for a file's owner
        pass
    return file.exists() and not file.stat().st_size
