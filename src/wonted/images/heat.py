"""Heat maps: where in a photo the score comes from."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

from wonted.arrays import Bools, Floats, Ints

Box = tuple[int, int, int, int]
MOST_BOXES = 20
# Beside a worse defect, a speck that barely passes the threshold gets no box. It gets one if it
# comes this share of the way to the worst, or reaches this heat.
SHARE_OF_WORST = 0.4
HOT_IN_ITSELF = 1.5
# Heat is in units of the threshold, and never of the photo's own peak: a good part stays calm.
HEATS = (0.8, 1.0, 1.5, 2.5)
COLOURS = ((255, 225, 60, 0), (255, 205, 40, 80), (245, 100, 25, 110), (215, 20, 40, 130))


@dataclass(frozen=True, eq=False)
class Heat:
    """Scores on a grid that covers the whole of an upright photo."""

    cells: Floats
    size: tuple[int, int]
    """The photo's width and height."""

    @property
    def hot_share(self) -> float:
        """How much of the photo is at or over the threshold."""
        return float((self.cells >= 1).mean())

    def resized(self, size: tuple[int, int]) -> Floats:
        """Float32 [height, width]."""
        cells = Image.fromarray(self.cells.astype(np.float32))
        return np.array(cells.resize(size, Image.Resampling.BILINEAR))

    def boxes(self) -> tuple[Box, ...]:
        """A box round each region at or over the threshold, worst first."""
        least = min(1 + SHARE_OF_WORST * (self.cells.max() - 1), HOT_IN_ITSELF)
        cores: list[Ints] = []
        for region in _regions(self.cells >= 1):
            # A strong defect warms its surroundings; its outline is at half its height.
            heats = self.cells[*region.T]
            core = np.zeros(self.cells.shape, bool)
            core[*region[heats >= heats.max() / 2].T] = True
            cores += _regions(core) if heats.max() >= least else ()
        cores.sort(key=lambda core: -self.cells[*core.T].max())
        return tuple(self._box(core) for core in cores[:MOST_BOXES])

    def drawn_on(self, picture: Image.Image, boxes: tuple[Box, ...]) -> Image.Image:
        """The photo, at any size, under its heat and with boxes."""
        levels = np.linspace(0, HEATS[-1], 256)
        palette = np.stack([np.interp(levels, HEATS, band) for band in np.transpose(COLOURS)], 1)
        level = (self.resized(picture.size) * (255 / HEATS[-1])).clip(0, 255).astype(np.uint8)
        glaze = Image.fromarray(palette.astype(np.uint8)[level])
        drawn = Image.alpha_composite(picture.convert("RGBA"), glaze).convert("RGB")
        pen, scale = ImageDraw.Draw(drawn), np.tile(np.divide(picture.size, self.size), 2)
        stroke = 1 + max(drawn.size) // 600
        for box in boxes:  # white edged with black shows on any ground
            pen.rectangle(tuple(box * scale), outline="black", width=3 * stroke)
            pen.rectangle(tuple(box * scale), outline="white", width=2 * stroke)
        return drawn

    def _box(self, cells: Ints) -> Box:
        pixels = np.divide(self.size, self.cells.shape[::-1])
        left, top = np.floor(cells.min(axis=0)[::-1] * pixels)
        right, bottom = np.minimum(np.ceil((cells.max(axis=0)[::-1] + 1) * pixels), self.size)
        return int(left), int(top), int(right), int(bottom)


def _regions(hot: Bools) -> Iterator[Ints]:
    """The rows and columns [cells, 2] of each group of true cells that touch, even at a corner."""
    unseen = {(row, column) for row, column in np.argwhere(hot).tolist()}
    while unseen:
        region = [unseen.pop()]
        for row, column in region:
            around = product(range(row - 1, row + 2), range(column - 1, column + 2))
            touching = unseen.intersection(around)
            unseen -= touching
            region.extend(touching)
        yield np.array(region)
