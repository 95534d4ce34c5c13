"""Tables and photos that are dropped into a folder. Each is checked once, as a whole."""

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
from wonted.live.checks import Checked, checked_in, keep
from wonted.live.journal import unreadable
from wonted.live.monitor import Monitor
from wonted.phrases import counted
from wonted.reading.files import readable_files, skipped_notes
from wonted.store.database import StoreError
from wonted.store.run_state import ProcessedFiles, fingerprint

# Polling also works on network shares, where nothing announces a new file.
POLL_SECONDS = 0.5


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
    for note in skipped_notes(folder, readable_files(folder)):
        warn(f"note: {note}")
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
        self._stamps: dict[Path, tuple[str, float | None]] = {}
        """Each file's mark, and since when it has had it; None once it has been checked."""

    def finished_files(self) -> list[Path]:
        """Those that are not checked yet, and that nothing has written to for a while."""
        now, stamps = time.monotonic(), {}
        for file in readable_files(self._folder):
            with suppress(OSError):  # it has just been moved away
                mark, known = fingerprint([file]), self._stamps.get(file)
                if known is None or known[0] != mark:
                    known = mark, None if self._processed.outcome(str(file), mark) else now
                stamps[file] = known
        self._stamps = stamps
        settled = (f for f, (_, since) in stamps.items() if since and now - since > self._settle)
        return [file for file in settled if not _unfinished(file)]

    def check(self, file: Path) -> None:
        mark = self._stamps[file][0]
        notes: tuple[str, ...] = ()
        try:
            result = self._monitor.detector.check(file, self._task)
            checks, notes = list(checked_in(result, self._monitor.incidents)), result.notes
        except StoreError:  # the file is not to blame, and must be checked after all
            raise
        except (WontedError, OSError) as error:
            checks = [Checked(self._task, file.name, mark, [unreadable(self._task, error, mark)])]
        with suppress(FileNotFoundError):
            if fingerprint([file]) != mark:  # it was not finished after all
                return
        found = [each for check in checks for each in check.found]
        keep(self._monitor, checks, partial(self._processed.put, str(file), mark, True))
        self._stamps[file] = mark, None
        self._warn(f"Checked {file.relative_to(self._folder)}: {counted(len(found), 'incident')}.")
        for note in notes:
            self._warn(f"note: {note}")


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
