"""Photos as a lesson: read from the user's input, kept in the store, and read back."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os.path import commonpath
from pathlib import Path
from typing import Any

import numpy as np

from wonted.errors import WontedError
from wonted.images.baseline import GoodPhoto
from wonted.images.exemplars import thumbnail
from wonted.images.view import MOST_TILES, View, parse_view
from wonted.methods import build_method
from wonted.methods.embedding import Embedder
from wonted.progress import track
from wonted.reading.image_sources import list_images, name_of
from wonted.reading.images import Photo, Pixels, UnreadableError, encode, read_ahead, read_photo
from wonted.store.records import LessonRecord, Material, Settings
from wonted.tasks.kinds import TaskCache

# Learning holds every tile in memory, and SQLite keeps at most a gigabyte in one value.
MOST_TAUGHT_TILES = 2000
MOST_LESSON_BYTES = 900_000_000
# Shrunk this many times, a 20-pixel defect is a third of a patch wide. Tiles are then suggested
# that shrink it no more than the second figure.
MUCH_SHRUNK = 4
LITTLE_SHRUNK = 2.2


def split_by_task(
    source: Any, name: str, cache: TaskCache, options: Mapping[str, Any]
) -> tuple[Mapping[str, Any], dict[str, Any]]:
    """All the photos go to the task that is named."""
    return {name: source}, dict(options)


def with_options(settings: Settings, options: Mapping[str, Any]) -> Settings:
    if options:
        raise WontedError(f"--{min(options)} is for series, and this task holds images.")
    return settings


def with_first_lesson(settings: Settings, first: LessonRecord | None) -> Settings:
    """No setting depends on the first lesson. A mask stays where it was drawn."""
    return settings


def read_lesson(
    source: Any, settings: Settings, selection: Mapping[str, Any], faulty: bool = False
) -> tuple[Settings, Material, list[str]]:
    """Keep each photo without loss, at the size at which a check would decode it."""
    view = parse_view(settings.reading)
    reading = {**settings.reading, "tiles": view.tiles, "mask": view.mask}
    new_mask = view.mask is not None and reading != settings.reading
    settings = replace(settings, reading=reading, options=_with_absolute_backbone(settings.options))
    embedder = build_method(settings.method, "images", settings.options).embedder
    images = list_images(source)
    if len(images) * view.count > MOST_TAUGHT_TILES:
        raise _too_many(f"{MOST_TAUGHT_TILES // view.count:,} photos")

    files: list[bytes] = []
    names, sizes, notes, total = [], [], [], 0
    photos = zip(
        track(images, "Reading"), read_ahead(images, view.enough_pixels(embedder)), strict=True
    )
    for position, (image, photo) in enumerate(photos):
        if isinstance(photo, UnreadableError):
            notes.append(f"{name_of(image, position)} could not be taught: {photo}.")
            continue
        if new_mask and "masked_photo" not in reading:
            reading["masked_photo"] = thumbnail(photo.picture)
        files.append(_smallest_file(image, photo))
        names.append(name_of(image, position))
        sizes.append(photo.size)
        if (total := total + len(files[-1])) > MOST_LESSON_BYTES:
            raise _too_many(f"{MOST_LESSON_BYTES // 10**6} MB")
    if not files:
        raise WontedError(" ".join([*notes[:1], "Give at least one photo that can be read."]))

    arrays = {str(index): np.frombuffer(file, np.uint8) for index, file in enumerate(files)}
    about = {"names": tuple(names), "weights": embedder.checksum}
    lesson = Material(arrays, len(files), _origin(images), about)
    return settings, lesson, notes + _view_notes(view, embedder, max(sizes, key=math.prod))


def taught_photos(lesson: Material, view: View, embedder: Embedder) -> Iterator[GoodPhoto]:
    for index, name in enumerate(lesson.about["names"]):
        file = lesson.arrays[str(index)].tobytes()
        yield GoodPhoto(name, np.asarray(read_photo(file, view.enough_pixels(embedder)).picture))


def masked_photo(settings: Settings) -> Pixels | None:
    """The photo over which a task's mask was drawn: the first that it was ever taught."""
    file = settings.reading.get("masked_photo")
    return None if file is None else np.asarray(read_photo(file).picture)


def _with_absolute_backbone(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """A backbone's folder by its whole path, so that the task works from any other."""
    if "backbone" not in options:
        return options
    folder = Path(str(options["backbone"])).expanduser()
    return {
        **options,
        "backbone": str(folder.resolve() if folder.is_dir() else options["backbone"]),
    }


def _smallest_file(image: Any, photo: Photo) -> bytes:
    png = encode(photo.picture, compress_level=1)
    original_is_smaller = isinstance(image, Path) and image.stat().st_size < len(png)
    return image.read_bytes() if original_is_smaller else png


def _origin(images: list[Any]) -> str:
    if all(isinstance(image, Path) for image in images):
        return commonpath([image.absolute() for image in images])
    return "images in memory"


def _too_many(limit: str) -> WontedError:
    return WontedError(
        f"This lesson passes the limit of {limit}. Teach fewer: 30 to 100 photos that cover the"
        " good parts' variety are enough."
    )


def _view_notes(view: View, embedder: Embedder, size: tuple[int, int]) -> list[str]:
    notes = []
    if view.mask:
        hidden = view.hidden((100, 100)).mean() / 255
        notes.append(f"The white part of the mask, {hidden:.0%} of each photo, is ignored.")
    shrunk = math.sqrt(math.prod(size) / view.count) / embedder.resolution
    side = max(LITTLE_SHRUNK * embedder.resolution, math.sqrt(math.prod(size) / MOST_TILES))
    columns, rows = (max(1, int(length / side)) for length in size)
    if shrunk >= MUCH_SHRUNK and view.count < columns * rows <= MOST_TILES:
        notes.append(
            f"Photos of {size[0]}×{size[1]} pixels are shrunk {shrunk:.0f} times, which can hide"
            f" small defects. To find those, teach with --replace --tiles {columns}x{rows}."
        )
    return notes
