"""A place for Numba's cache, where neither the package's folder nor the user's home takes it."""

import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

VARIABLE = "NUMBA_CACHE_DIR"
# Several times what all the kernels take.
NEEDED_BYTES = 20_000_000


def place_compile_cache() -> None:
    """Call it before any kernel is defined, as Numba then raises if it has nowhere to write."""
    if os.name != "posix":
        return
    # Numba takes the first of these that it may write to, even if that disk is full.
    own = Path(__file__).parent
    places = [Path(folder) for folder in (os.environ.get(VARIABLE), own, _user_cache()) if folder]
    usual = next(filter(_writable, places), None)
    if usual is not None and _has_room(usual):
        return
    for base in (os.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"):
        with suppress(OSError):
            if base and _has_room(Path(base)):
                os.environ[VARIABLE] = _private_folder(Path(base))
                if "numba" in sys.modules:
                    sys.modules["numba"].config.reload_config()
                return


def _user_cache() -> str | None:
    if sys.platform != "darwin" and "XDG_CACHE_HOME" in os.environ:
        return os.environ["XDG_CACHE_HOME"]
    with suppress(RuntimeError):  # a container's user may have no home at all
        return str(Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache"))
    return None


def _nearest(folder: Path) -> Path:
    """The folder or, if that is yet to be made, the one in which it would be."""
    return next(each for each in (folder, *folder.absolute().parents) if os.access(each, os.F_OK))


def _writable(folder: Path) -> bool:
    return _nearest(folder).is_dir() and os.access(_nearest(folder), os.W_OK | os.X_OK)


def _has_room(folder: Path) -> bool:
    return _writable(folder) and shutil.disk_usage(_nearest(folder)).free >= NEEDED_BYTES


def _private_folder(base: Path) -> str:
    """The cache holds code, so it must be one that nobody else can have filled."""
    folder = base / f"wonted-numba-{os.geteuid()}"
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    if (found.st_uid, found.st_mode & ~stat.S_ISGID) == (os.geteuid(), stat.S_IFDIR | 0o700):
        return str(folder)
    return tempfile.mkdtemp(prefix="wonted-numba-", dir=base)
