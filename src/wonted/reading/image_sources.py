"""Telling images from series, and listing the images that an input stands for.

Every input passes through here, so this imports neither Pillow nor the backbone.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wonted.errors import WontedError

# Each suffix, with Pillow's name for its format. No other decoder is let near a user's file.
FORMATS = {
    ".bmp": "BMP",
    ".gif": "GIF",
    ".jfif": "JPEG",
    ".jpe": "JPEG",
    ".jpeg": "JPEG",
    ".jpg": "JPEG",
    ".pgm": "PPM",
    ".png": "PNG",
    ".ppm": "PPM",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
    ".avif": "AVIF",
}
# Photos that Pillow cannot decode. They are listed, so that they are reported and not skipped.
UNSUPPORTED = {".heic", ".heif", ".dng", ".cr2", ".nef", ".arw"}
# Our own overlays, which a second check of the same folder must not take for photos.
HEAT_MAP_SUFFIX = ".heat.png"
# A table of bytes has few columns; a grey picture has at least this many pixels each way.
SMALLEST_GREY = 28
COLOUR_CHANNELS = (1, 3, 4)


def holds_images(source: object) -> bool:
    """Whether `source` is images: files, folders, PIL images, arrays, or a list of those."""
    if isinstance(source, list | tuple):
        first = bool(source) and holds_images(source[0])
        if source and not first and isinstance(source[0], str | os.PathLike):
            for photos in filter(holds_images, source):
                raise WontedError(
                    f"{photos} is images and {source[0]} is not. Give them separately."
                )
        return first
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return any(_files_in(path)) if path.is_dir() else _is_image_file(path)
    if isinstance(source, np.ndarray):
        grey = source.ndim == 2 and source.dtype == np.uint8 and min(source.shape) >= SMALLEST_GREY
        return grey or source.ndim >= 3
    return _is_pillow_image(source)


def list_images(source: Any) -> list[Any]:
    """One entry for each image in `source`: a `Path`, a PIL image or an array."""
    if isinstance(source, list | tuple):
        return [image for part in source for image in list_images(part)]
    if isinstance(source, str | os.PathLike):
        return _listed(Path(source))
    if isinstance(source, np.ndarray):
        one = source.ndim < 3 or (source.ndim == 3 and source.shape[2] in COLOUR_CHANNELS)
        if not one and source.ndim == 3 and len(source) == 3:
            raise WontedError(
                f"An array of shape {source.shape} may be one photo with its colours first."
                " Give it as array.transpose(1, 2, 0) or, for three grey photos, as list(array)."
            )
        return [source] if one else list(source)
    if _is_pillow_image(source):
        return [source]
    raise WontedError(
        f"A {type(source).__name__} is not an image. Give files, folders, PIL images or arrays."
    )


def path_of(image: Any) -> str | None:
    """The file of one of `list_images`, if it has one."""
    path = image if isinstance(image, Path) else getattr(image, "filename", None)
    return os.fsdecode(path) if path else None


def name_of(image: Any, position: int) -> str:
    """What to call one of `list_images` in a message."""
    return path_of(image) or f"image {position}"


def _listed(path: Path) -> list[Path]:
    if not path.exists():
        raise WontedError(f"There is no file or folder {path}. Check its spelling.")
    files = list(_files_in(path)) if path.is_dir() else [path]
    if not files:
        raise WontedError(f"{path} holds no images. These are read: {', '.join(sorted(FORMATS))}.")
    return files


def _files_in(folder: Path) -> Iterator[Path]:
    """The image files at any depth, by name, passing over hidden files and folders."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        shown = (n for n in sorted(names) if n[0] != "." and not n.endswith(HEAT_MAP_SUFFIX))
        yield from filter(_is_image_file, (Path(parent, name) for name in shown))


def _is_image_file(path: Path) -> bool:
    return path.suffix.lower() in FORMATS.keys() | UNSUPPORTED


def _is_pillow_image(source: object) -> bool:
    # Whoever holds a PIL image has imported Pillow already.
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(source, pillow.Image)
