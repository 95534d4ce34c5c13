"""How a task looks at a photo: what its mask hides, and the tiles that it is cut into."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.methods.embedding import Embedder
from wonted.reading.images import Pixels, UnreadableError, encode, read_photo

READING_OPTIONS = frozenset({"mask", "tiles"})
# Each tile costs one pass of the backbone.
MOST_TILES = 100
# A photo is decoded with this many times the pixels that are embedded, so that the last step
# of shrinking it is a smooth one.
SPARE_PIXELS = 2
PAINT = (128, 128, 128)
# A photo scores the mean of this share of a tile's cells, the highest: AnomalyDINO's choice.
HIGHEST_SHARE = 0.01


@dataclass(frozen=True)
class View:
    """Photos that are seen through equal views share their embeddings."""

    tiles: tuple[int, int] = (1, 1)
    """Columns and rows."""
    mask: bytes | None = None
    """A PNG, white where the photo is ignored. It is stretched over each photo."""

    @property
    def count(self) -> int:
        return self.tiles[0] * self.tiles[1]

    def enough_pixels(self, embedder: Embedder) -> int:
        return SPARE_PIXELS * self.count * embedder.resolution**2

    def cut(self, picture: Image.Image, embedder: Embedder) -> list[Pixels]:
        """The tiles, row by row, sized for the embedder."""
        if self.mask:
            # Every patch attends to every other, so dropping scores afterwards would not do.
            picture = picture.copy()
            picture.paste(PAINT, mask=Image.fromarray(self.hidden(picture.size) > 0))
        columns, rows = self.tiles
        width, height = embedder.size(picture.width / columns, picture.height / rows)
        whole = np.array(picture.resize((columns * width, rows * height), Image.Resampling.BICUBIC))
        return [tile for row in np.vsplit(whole, rows) for tile in np.hsplit(row, columns)]

    def join(self, grids: Sequence[Floats]) -> Floats:
        """One grid over the whole photo from those of its tiles, with 0 under the mask."""
        columns = self.tiles[0]
        grid = np.block([list(grids[at : at + columns]) for at in range(0, self.count, columns)])
        return grid * (self.hidden(grid.shape[::-1]) < 255) if self.mask else grid

    def score(self, grid: Floats) -> float:
        """The score of a photo. Tiles add cells, but a small defect fills no more of them."""
        highest = max(1, round(HIGHEST_SHARE * grid.size / self.count))
        return float(np.sort(grid, axis=None)[-highest:].mean())

    def hidden(self, size: tuple[int, int]) -> Pixels:
        """How much of each pixel of a picture of that size the mask hides, from 0 to 255."""
        return _stretched(self.mask, size)


def parse_view(reading: Mapping[str, Any]) -> View:
    """The view that a user's `tiles` and `mask` describe."""
    mask = reading.get("mask")
    return View(_tiles(reading.get("tiles", (1, 1))), None if mask is None else _mask(mask))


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
        picture = read_photo(Path(given) if named else given, paper="black").picture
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
