"""From one photo to its raw statistics: the method's, and each criterion's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.images.view import View
from wonted.methods.embedding import Embedder, Embedding
from wonted.methods.embedding.patch_search import References, quantised
from wonted.methods.image_protocol import ImageScorer, Patchwise
from wonted.reading.images import Photo, Pixels, read_photo

# The method's statistic, beside those of the criteria.
SURFACE = "surface"
# It scores the mean of this share of a tile's cells, the highest: AnomalyDINO's choice.
TOP_SHARE = 0.01
# Where a method's scores are not distances between patches, a correction excuses those within this
# cosine distance of its own: the same mark, photographed again.
SAME_PATCH = 0.1

type Statistics = Mapping[str, Floats]
"""By name, a grid of any fineness over a frame."""


@dataclass(frozen=True, eq=False)
class EmbeddedImage:
    """An image that is decoded and embedded once, however many tasks look at it alike."""

    image: Any
    """As `list_images` gave it."""
    _photos: dict[int, Photo] = field(default_factory=dict)
    _embeddings: dict[object, Embedding] = field(default_factory=dict)

    def photo(self, enough_pixels: int) -> Photo:
        """At each task's own size: its scores must not depend on what other tasks need."""
        if enough_pixels not in self._photos:
            self._photos[enough_pixels] = read_photo(self.image, enough_pixels)
        return self._photos[enough_pixels]

    def embedding(self, embedder: Embedder, tile: Pixels) -> Embedding:
        key = embedder, tile.shape, tile.tobytes()
        if key not in self._embeddings:
            [self._embeddings[key]] = embedder([tile])
        return self._embeddings[key]


def peaks(statistics: Statistics, view: View) -> dict[str, float]:
    """Each statistic as one number. Tiles add cells, but a small defect fills no more of them."""
    found = {name: float(grid.max()) for name, grid in statistics.items()}
    cells = np.sort(statistics[SURFACE], axis=None)
    return found | {
        SURFACE: float(cells[-max(1, round(TOP_SHARE * cells.size / view.count)) :].mean())
    }


@dataclass(frozen=True, eq=False)
class Surface:
    """The method's scorer of surface defects, with the patches that corrections have excused."""

    scorer: ImageScorer
    limit: float
    excused: References | None = None

    def __call__(self, tile: Embedding, consult_from: float) -> Floats:
        """A tile's raw scores. Corrections are consulted only from `consult_from` up."""
        grid = self.scorer(tile)
        if self.excused is None or grid.max() < consult_from:
            return grid
        patches = self.patches(tile)
        near = resized(grid, patches.shape) >= consult_from
        distances = np.full(near.shape, np.inf, np.float32)
        distances[near] = self.excused.distances(patches[near])
        scale = 1 if isinstance(self.scorer, Patchwise) else self.limit / SAME_PATCH
        return np.minimum(
            grid, scale * cv2.resize(distances, grid.shape[::-1], interpolation=cv2.INTER_AREA)
        )

    def excuse(self, tiles: Sequence[Embedding], view: View, hot: Bools) -> Ints:
        """The patches [count, width] of a good photo under the true cells of its grid."""
        columns, rows = view.tiles
        parts = (part for row in np.vsplit(hot, rows) for part in np.hsplit(row, columns))
        return np.concatenate(
            [
                patches[resized(part.astype(np.float32), patches.shape) > 0]
                for patches, part in zip(map(self.patches, tiles), parts, strict=True)
            ]
        )

    def patches(self, tile: Embedding) -> Ints:
        if isinstance(self.scorer, Patchwise):
            return self.scorer.patches(tile)
        return quantised(tile.patches(min(tile.tokens)))


def resized(grid: Floats, shape: Sequence[int]) -> Floats:
    """The grid resampled to `shape`. Shrinking it keeps the peaks."""
    reach = np.maximum(np.ceil(np.divide(grid.shape, shape[:2])).astype(int), 1)
    peaked = cv2.dilate(grid.astype(np.float32), np.ones(reach, np.uint8))
    return cv2.resize(peaked, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)
