"""A folder for the demo, which it can use again and again without touching anyone's own files."""

import hashlib
import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wonted.errors import WontedError

MANIFEST = ".wonted-demo"
"""A line for each thing that the demo wrote, with its checksum."""


@contextmanager
def empty_folder(wanted: Path) -> Iterator[Path]:
    """`wanted` if it holds nothing but an earlier demo, unchanged; otherwise a folder inside it."""
    inside = (wanted / f"demo-{number}" for number in itertools.count(1))
    try:
        wanted.mkdir(parents=True, exist_ok=True)
        folder = next(filter(_is_free, itertools.chain([wanted], inside)))
        folder.mkdir(exist_ok=True)
        for path in list(folder.iterdir()):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        try:
            yield folder
        finally:
            lines = [_fingerprint(path, folder) for path in _contents(folder)]
            (folder / MANIFEST).write_bytes(b"\n".join(lines))
    except OSError as error:
        raise WontedError(
            f"The demo cannot write in {wanted}: {error.strerror}. Name another folder."
        ) from error


def _is_free(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    if not (folder / MANIFEST).is_file():
        return not any(folder.iterdir())
    written = set((folder / MANIFEST).read_bytes().splitlines())
    return all(_fingerprint(path, folder) in written for path in _contents(folder))


def _contents(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if path != folder / MANIFEST)


def _fingerprint(path: Path, folder: Path) -> bytes:
    name = bytes(path.relative_to(folder))
    if not path.is_file():
        return name
    with path.open("rb") as file:
        return name + b" " + hashlib.file_digest(file, "sha256").hexdigest().encode()
