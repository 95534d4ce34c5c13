"""How a task looks at a photo: where the part is, what the mask hides, and its tiles."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.images.locating import Foreground, Locator, miniature
from wonted.methods.embedding import Embedder
from wonted.reading.images import Pixels, UnreadableError, encode, read_photo

READING_OPTIONS = frozenset({"mask", "tiles"})
# Each tile costs one pass of the backbone.
MOST_TILES = 100
# A photo is decoded with this many times the pixels that are embedded, so that the last step
# of shrinking it is a smooth one.
SPARE_PIXELS = 2
# What a mask hides is painted this grey.
PAINT = np.uint8(128)
# A mask that follows the part has this many times the pixels of a miniature, each way.
MASK_FINENESS = 8


@dataclass(frozen=True, eq=False)
class Frame:
    """What a task judges of one photo."""

    pixels: Pixels
    """The part in its taught pose, or else the whole photo, with any mask painted on."""
    onto_photo: Floats
    """A matrix [2, 3] from shares of the frame's width and height to shares of the photo's."""
    areas: Floats
    """Of each piece that stands apart from the photo's background."""


@dataclass(frozen=True)
class View:
    tiles: tuple[int, int] = (1, 1)
    """Columns and rows."""
    mask: bytes | None = None
    """A PNG, white where the photo is ignored. It is stretched over each frame."""
    locator: Locator | None = None

    @property
    def count(self) -> int:
        return self.tiles[0] * self.tiles[1]

    def enough_pixels(self, embedder: Embedder) -> int:
        return SPARE_PIXELS * self.count * embedder.resolution**2

    def with_locator(self, locator: Locator, masked: Pixels | None) -> View:
        """A view that turns and crops the part. Its mask lies on the part as it does on `masked`.

        The view stays as it is if the mask hides the part, or there is no such photo.
        """
        if self.mask is None:
            return replace(self, locator=locator)
        seen = None if masked is None else Foreground.of(miniature(masked))
        if seen is None or not seen.pieces:
            return self
        size = seen.pieces[0].shape[::-1]
        if self.hidden(size)[seen.pieces[0]].mean() > 255 / 2:
            return self
        fine = self.hidden((MASK_FINENESS * size[0], MASK_FINENESS * size[1]))
        mask = Image.fromarray(locator.cropped(fine, seen)[0] > 127)
        return View(self.tiles, encode(mask), locator)

    def frame(self, pixels: Pixels) -> Frame:
        onto_photo: Floats = np.eye(2, 3)
        if self.locator:
            seen = Foreground.of(miniature(pixels))
            pixels, onto_photo = self.locator.cropped(pixels, seen)
        if self.mask:
            # Every patch attends to every other, so dropping scores afterwards would not do.
            pixels = np.where(self.hidden(pixels.shape[1::-1])[..., None] > 0, PAINT, pixels)
        if not self.locator:
            seen = Foreground.of(miniature(pixels))
        return Frame(pixels, onto_photo, np.array([piece.sum() for piece in seen.pieces], float))

    def cut(self, frame: Frame, embedder: Embedder) -> list[Pixels]:
        """The tiles, row by row, sized for the embedder."""
        picture, (columns, rows) = Image.fromarray(frame.pixels), self.tiles
        width, height = embedder.size(picture.width / columns, picture.height / rows)
        whole = np.array(picture.resize((columns * width, rows * height), Image.Resampling.BICUBIC))
        return [tile for row in np.vsplit(whole, rows) for tile in np.hsplit(row, columns)]

    def join(self, grids: Sequence[Floats]) -> Floats:
        """One grid over the whole frame from those of its tiles, with 0 under the mask."""
        columns = self.tiles[0]
        grid = np.block([list(grids[at : at + columns]) for at in range(0, self.count, columns)])
        return grid * (self.hidden(grid.shape[::-1]) < 255) if self.mask else grid

    def hidden(self, size: tuple[int, int]) -> Pixels:
        """How much of each pixel of a picture of that size the mask hides, from 0 to 255."""
        return _stretched(self.mask, size) if self.mask else np.zeros(size[::-1], np.uint8)


def parse_view(reading: Mapping[str, Any]) -> View:
    """The view that a user's `tiles` and `mask` describe."""
    mask = reading.get("mask")
    return View(_tiles(reading.get("tiles", (1, 1))), None if mask is None else _mask(mask))


def stored_view(reading: Mapping[str, Any]) -> View:
    """The view of a task's settings."""
    return View(reading["tiles"], reading["mask"])


def _tiles(given: Any) -> tuple[int, int]:
    text = "x".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) * int(match[2]) <= MOST_TILES:
        raise WontedError(
            f'"{text}" is not a way to tile a photo. Give columns and rows, such as 3x2,'
            f" for 1 to {MOST_TILES} tiles in all."
        )
    return int(match[1]), int(match[2])


def _mask(given: Any) -> bytes:
    named = isinstance(given, str | PathLike)
    mask = f"The mask {given}" if named else "The mask"
    remedy = "Give a black picture with the region to ignore painted white."
    if not (named or isinstance(given, bytes | np.ndarray | Image.Image)):
        raise WontedError(f"{mask} is a {type(given).__name__}. {remedy}")
    try:
        picture = read_photo(Path(given) if named else given, background="black").picture
    except UnreadableError as error:
        raise WontedError(f"{mask} cannot be read: {error}. {remedy}") from error
    brightness = np.asarray(picture).max(axis=2)
    hidden = brightness > brightness.max() // 2
    if hidden.all() or not hidden.any():
        raise WontedError(f"{mask} hides {'everything' if hidden.any() else 'nothing'}. {remedy}")
    # A stored mask stays as it is, though another version of Pillow may compress it otherwise.
    stored = isinstance(given, bytes) and np.array_equal(brightness, 255 * hidden)
    return given if stored else encode(Image.fromarray(hidden))


@lru_cache(maxsize=16)
def _stretched(mask: bytes, size: tuple[int, int]) -> Pixels:
    return np.asarray(read_photo(mask).picture.convert("L").resize(size, Image.Resampling.BOX))
