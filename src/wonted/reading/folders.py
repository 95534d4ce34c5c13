"""The files in a folder that can be taught or checked."""

from contextlib import suppress
from pathlib import Path

from wonted.errors import WontedError
from wonted.reading.decoding.files import files_in
from wonted.reading.image_sources import list_images


def readable_files(folder: Path) -> list[Path]:
    """The tables and the photos at any depth."""
    files: list[Path] = []
    for find in (files_in, list_images):
        with suppress(WontedError):  # there are none of this kind
            files += find(folder)
    return files
