"""Heat maps: where in a photo the score comes from."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw

from wonted.arrays import Bools, Floats, Ints
from wonted.images.statistics import Statistics, resized
from wonted.images.view import Frame, View

type Box = tuple[int, int, int, int]
MOST_BOXES = 20
# A heat map has about this many cells for each tile: four for each patch.
CELLS = 48**2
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

    @classmethod
    def of(cls, heats: Statistics, frame: Frame, view: View, size: tuple[int, int]) -> Heat:
        """The hottest of a frame's statistics, laid on the photo. A count has no place of its own,
        so it covers the whole photo, and only if nothing else alarms."""
        area = np.linalg.det(frame.onto_photo[:, :2])  # a small part needs finer cells
        scale = np.sqrt(CELLS * view.count / np.prod(size) / max(area, 0.25))
        grid = np.ceil(np.multiply(size, scale)).astype(int)
        columns, rows = np.ceil(
            np.linalg.norm(frame.onto_photo[:, :2].T * grid, axis=1) - 1e-6
        ).astype(int)
        cells = np.max(
            [resized(heat, (rows, columns)) for name, heat in heats.items() if name != "count"],
            axis=0,
        )
        if "count" in heats and cells.max() < 1 <= heats["count"].max():
            cells[:] = heats["count"].max()
        cells *= view.hidden((columns, rows)) < 255
        onto_grid = frame.onto_photo * grid[:, None] / (columns, rows, 1)
        onto_grid[:, 2] += onto_grid[:, :2].sum(axis=1) / 2 - 0.5  # from the middles of cells
        return cls(cv2.warpAffine(cells, onto_grid, tuple(grid)), size)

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
        worst = float(self.cells.max())
        least = min(1 + SHARE_OF_WORST * (worst - 1), HOT_IN_ITSELF, worst)
        cores: list[Bools] = []
        for region in regions(self.cells >= min(1, worst)):
            # A strong defect warms its surroundings; its outline is at half its height.
            peak = self.cells[region].max()
            cores += regions(region & (self.cells >= peak / 2)) if peak >= least else ()
        cores.sort(key=lambda core: -self.cells[core].max())
        return tuple(self._box(np.argwhere(core)) for core in cores[:MOST_BOXES])

    def drawn_on(self, picture: Image.Image, boxes: tuple[Box, ...]) -> Image.Image:
        """The photo, at any size, under its heat and with boxes."""
        levels = np.linspace(0, HEATS[-1], 256)
        palette = np.stack([np.interp(levels, HEATS, band) for band in np.transpose(COLOURS)], 1)
        level = (self.resized(picture.size) * (255 / HEATS[-1])).clip(0, 255).astype(np.uint8)
        tint = Image.fromarray(palette.astype(np.uint8)[level])
        drawn = Image.alpha_composite(picture.convert("RGBA"), tint).convert("RGB")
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


def regions(hot: Bools) -> Iterator[Bools]:
    """Each group of true cells that touch, even at a corner."""
    count, labels = cv2.connectedComponents(hot.view(np.uint8))
    return (labels == label for label in range(1, count))


def grown(region: Bools, cells: int) -> Bools:
    return cv2.dilate(region.view(np.uint8), None, iterations=cells) > 0
