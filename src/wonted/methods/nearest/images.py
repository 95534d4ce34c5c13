"""`nearest` for images: a patch scores its distance to the nearest taught patch.

This is AnomalyDINO (Damm et al. 2025), searched at three depths of the backbone and not one.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from wonted.arrays import Arrays, Floats, Ints
from wonted.methods.embedding import DEFAULT_BACKBONE, Embedder, Embedding
from wonted.methods.embedding_runtime import require_device
from wonted.methods.image_protocol import ImageScorer, Tile, evenly
from wonted.methods.nearest.patch_search import References, covering, nearest, quantised
from wonted.methods.protocol import Learned, Lesson
from wonted.progress import track
from wonted.reading.images import Pixels

# The middle block sees texture and the last sees parts. A search of each beats one of their sum.
BLOCK_WEIGHTS = {6: 3 / 7, 9: 3 / 7, 12: 1 / 7}
# A defect spills into the patches around it, and chance does not. This share of a patch's score
# is the mean of those within this reach.
SURROUNDINGS, REACH = 0.3, 3
# Reference patches for each block: from the first lesson, and from all the later ones together.
# Both grow with the square root of the number of tiles.
FIRST_REFERENCES = 16_384
LATER_REFERENCES = 4_096
# More photos than this would each keep too few patches. The rest only test the threshold.
MOST_REFERENCE_PHOTOS = 96
# Mirror images stand in for photos that were not taken, which a larger lesson has no need of.
MOST_MIRRORED_TILES = 32
MIRRORS = ((1,), (0,), (0, 1))
# A mirror image is taught only if it scores within this factor of the photos themselves.
# Otherwise the product has a right way round, and the wrong way must stay an alarm.
SYMMETRIC_WITHIN = 1.25


@dataclass(frozen=True)
class NearestPatches:
    version: ClassVar[int] = 2

    backbone: str = DEFAULT_BACKBONE
    resolution: int = 336
    device: str = "auto"

    @property
    def embedder(self) -> Embedder:
        return Embedder(self.backbone, self.resolution, tuple(BLOCK_WEIGHTS), self.device)

    def learn(self, lessons: Sequence[Lesson[Tile]]) -> Learned[Floats]:
        require_device(self.device)
        first, *later = lessons
        tiles = first.examples
        photos = [tile.photo for tile in tiles]
        room = math.isqrt(photos.count(photos[0]))
        taught = list(self._patches([tile.pixels for tile in tiles]))
        copies = [taught, *self._mirror_images(tiles, taught)]
        bank = _Bank(copies, photos, room * FIRST_REFERENCES)
        held_out = bank.held_out(taught)

        kept = [[block] for block in bank.patches]
        knowns = [References(block) for block in bank.patches]
        for lesson in later:
            share = max(1, room * LATER_REFERENCES // len(later))
            some = evenly([tile.pixels for tile in lesson.examples], share)
            for patches in self._patches(some):
                for parts, block, known in zip(kept, patches, knowns, strict=True):
                    parts.append(
                        covering(block.reshape(-1, block.shape[-1]), share // len(some), known)
                    )
        state = {"patches": np.stack([np.concatenate(parts) for parts in kept])}
        return Learned(state, {first.task: held_out})

    def scorer(self, state: Arrays) -> ImageScorer:
        blocks = [[References(block)] for block in state["patches"]]
        return lambda embedding: _scores(_patches_of(embedding), blocks)

    def _patches(self, pictures: Sequence[Pixels]) -> Iterator[Ints]:
        for _, embedding in zip(track(pictures, "Learning"), self.embedder(pictures), strict=True):
            yield _patches_of(embedding)

    def _mirror_images(self, tiles: Sequence[Tile], taught: Sequence[Ints]) -> Iterator[list[Ints]]:
        """The patches of all the tiles in each mirror in which the product looks itself."""
        photos = [tile.photo for tile in tiles]
        if len(set(photos)) == 1 or len(tiles) > MOST_MIRRORED_TILES:
            return
        bank = _Bank([taught], photos, FIRST_REFERENCES)

        def usual_peak(patches: Sequence[Ints]) -> float:
            return float(np.median([grid.max() for grid in bank.held_out(patches)]))

        limit = SYMMETRIC_WITHIN * usual_peak(taught)
        for axes in MIRRORS:
            mirrored = list(self._patches([np.flip(tile.pixels, axes) for tile in tiles]))
            if usual_peak(mirrored) <= limit:
                yield mirrored


def _scores(patches: Ints, references: Sequence[Sequence[References]]) -> Floats:
    """The grid of scores of patches [blocks, rows, columns, width]."""
    blocks, rows, columns, width = patches.shape
    distances = list(map(nearest, patches.reshape(blocks, -1, width), references))
    grid = np.average(distances, 0, list(BLOCK_WEIGHTS.values())).reshape(rows, columns)
    total, cells = (
        cv2.blur(values, (2 * REACH + 1,) * 2, borderType=cv2.BORDER_CONSTANT)
        for values in (grid, np.ones_like(grid))
    )
    return (grid + SURROUNDINGS * (total / cells - grid)).astype(np.float32)


class _Bank:
    """References from a first lesson. Each photo's are chosen alone, so it can be left out."""

    def __init__(self, copies: Sequence[Sequence[Ints]], photos: list[int], room: int) -> None:
        self._photos = photos
        givers = evenly(sorted(set(photos)), MOST_REFERENCE_PHOTOS)
        giving = [index for index, photo in enumerate(photos) if photo in givers]
        kept = []
        for index in giving:
            patches = np.concatenate([copy[index] for copy in copies], axis=1)
            blocks = patches.reshape(len(patches), -1, patches.shape[-1])
            kept.append(np.stack([covering(block, room // len(giving)) for block in blocks]))
        self._own = [
            (photos[i], list(map(References, k))) for i, k in zip(giving, kept, strict=True)
        ]
        self.patches = np.concatenate(kept, axis=1)

    def held_out(self, tiles: Sequence[Ints]) -> list[Floats]:
        """The scores of each tile against the other photos."""
        if len(set(self._photos)) == 1:
            return [np.full(tile.shape[1:3], np.nan, np.float32) for tile in tiles]
        return [
            _scores(tile, list(zip(*(own for by, own in self._own if by != photo), strict=True)))
            for tile, photo in zip(track(tiles, "Comparing"), self._photos, strict=True)
        ]


def _patches_of(embedding: Embedding) -> Ints:
    """Int8 [blocks, rows, columns, width]."""
    return quantised(np.stack([embedding.patches(block) for block in BLOCK_WEIGHTS]))
