"""`nearest` for images: a patch scores its distance to the nearest taught patch.

This is AnomalyDINO (Damm et al. 2025), searched at three depths of the backbone and not one.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wonted.arrays import Arrays, Floats
from wonted.methods.device import scoring_device
from wonted.methods.embedding import DEFAULT_BACKBONE, Embedder, Embedding
from wonted.methods.image_protocol import Tile, evenly
from wonted.methods.nearest.patch_search import References, covering, quantised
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
    version: ClassVar[int] = 1

    backbone: str = DEFAULT_BACKBONE
    resolution: int = 336
    device: str = "auto"

    @property
    def embedder(self) -> Embedder:
        return Embedder(self.backbone, self.resolution, tuple(BLOCK_WEIGHTS), self.device)

    def learn(self, lessons: Sequence[Lesson[Tile]]) -> Learned[Floats]:
        first, *later = lessons
        tiles = first.examples
        photos = [tile.photo for tile in tiles]
        room = math.isqrt(photos.count(photos[0]))
        taught = list(self._patches([tile.pixels for tile in tiles]))
        copies = [taught, *self._mirror_images(tiles, taught)]
        bank = _Bank(copies, photos, room * FIRST_REFERENCES)
        held_out = bank.held_out(taught)

        kept = [[references.patches] for references in bank.scorer.blocks]
        for lesson in later:
            share = max(1, room * LATER_REFERENCES // len(later))
            some = evenly([tile.pixels for tile in lesson.examples], share)
            for patches in self._patches(some):
                for parts, block, known in zip(kept, patches, bank.scorer.blocks, strict=True):
                    parts.append(covering(block.flatten(0, 1), share // len(some), known))
        state = {"patches": torch.stack([torch.cat(parts) for parts in kept]).cpu().numpy()}
        return Learned(state, {first.task: held_out})

    def scorer(self, state: Arrays) -> "PatchScorer":
        return PatchScorer(torch.tensor(state["patches"], device=scoring_device(self.device)))

    def _patches(self, pictures: Sequence[Pixels]) -> Iterator[Tensor]:
        for _, embedding in zip(track(pictures, "Learning"), self.embedder(pictures), strict=True):
            yield _patches_of(embedding)

    def _mirror_images(
        self, tiles: Sequence[Tile], taught: Sequence[Tensor]
    ) -> Iterator[list[Tensor]]:
        """The patches of all the tiles in each mirror in which the product looks itself."""
        photos = [tile.photo for tile in tiles]
        if len(set(photos)) == 1 or len(tiles) > MOST_MIRRORED_TILES:
            return
        bank = _Bank([taught], photos, FIRST_REFERENCES)

        def usual_peak(patches: Sequence[Tensor]) -> float:
            return float(np.median([grid.max() for grid in bank.held_out(patches)]))

        limit = SYMMETRIC_WITHIN * usual_peak(taught)
        for axes in MIRRORS:
            mirrored = list(self._patches([np.flip(tile.pixels, axes) for tile in tiles]))
            if usual_peak(mirrored) <= limit:
                yield mirrored


class PatchScorer:
    """Reference patches [blocks, count, width]."""

    def __init__(self, patches: Tensor) -> None:
        self.blocks = [References(block) for block in patches]

    def __call__(self, embedding: Embedding) -> Floats:
        return self.scores(_patches_of(embedding))

    def scores(self, patches: Tensor, skip: slice = slice(0, 0)) -> Floats:
        """The grid of scores of patches [blocks, rows, columns, width]."""
        searches = zip(BLOCK_WEIGHTS.values(), self.blocks, patches.flatten(1, 2), strict=True)
        distances = [weight * block.distances(queries, skip) for weight, block, queries in searches]
        grid = torch.stack(distances).sum(dim=0).view(1, *patches.shape[1:3])
        around = F.avg_pool2d(grid, 2 * REACH + 1, stride=1, padding=REACH, count_include_pad=False)
        return grid.lerp(around, SURROUNDINGS)[0].cpu().numpy()


class _Bank:
    """References from a first lesson. Each photo's are chosen alone, so it can be left out."""

    def __init__(self, copies: Sequence[Sequence[Tensor]], photos: list[int], room: int) -> None:
        self._photos = photos
        givers = evenly(sorted(set(photos)), MOST_REFERENCE_PHOTOS)
        giving = [index for index, photo in enumerate(photos) if photo in givers]
        self._own: dict[int, slice] = {}
        kept, count = [], 0
        for index in giving:
            patches = torch.cat([copy[index].flatten(1, 2) for copy in copies], dim=1)
            kept.append(torch.stack([covering(block, room // len(giving)) for block in patches]))
            start = self._own.get(photos[index], slice(count, None)).start
            count += kept[-1].shape[1]
            self._own[photos[index]] = slice(start, count)
        self.scorer = PatchScorer(torch.cat(kept, dim=1))

    def held_out(self, tiles: Sequence[Tensor]) -> list[Floats]:
        """The scores of each tile against the other photos."""
        if len(self._own) == 1:
            return [np.full(tile.shape[1:3], np.nan, np.float32) for tile in tiles]
        own = (self._own.get(photo, slice(0, 0)) for photo in self._photos)
        return list(map(self.scorer.scores, track(tiles, "Comparing"), own))


def _patches_of(embedding: Embedding) -> Tensor:
    """Int8 [blocks, rows, columns, width]."""
    return quantised(torch.stack([embedding.patches(block) for block in BLOCK_WEIGHTS]))
