"""`nearest` for images: a patch scores its distance to the nearest taught patch.

This is AnomalyDINO (Damm et al. 2025), at two depths of the backbone and not one.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wonted.arrays import Arrays, Floats, Ints
from wonted.methods.embedding import DEFAULT_BACKBONE, Embedder, Embedding
from wonted.methods.embedding.patch_search import References, coreset, nearest, product, quantised
from wonted.methods.embedding.runtime import require_device
from wonted.methods.image_protocol import Tile, evenly, smoothed
from wonted.methods.protocol import Learned, Lesson
from wonted.progress import track
from wonted.reading.images import Pixels

# A search of each beats one of their sum. The last quarter of the backbone adds only time.
BLOCKS = (6, 9)
# Patches of a fixed layout differ most by where they lie in it, which hides small defects.
# Whitening plays that down, but on textures it only adds noise. This many times the mean variance
# is added to each direction's.
SHRINKAGE = 4
WHITENING_TILES = 64
# Good parts of no real product that was measured are more alike than this.
LEAST_LIMIT = 0.12
# Rounding to bytes puts two shots of one scene this far apart, so less means nothing.
LEAST_DISTANCE = 0.035
# Reference patches for each block. They grow with the square root of the number of tiles.
REFERENCES = 8_192
# More photos than this would each keep too few patches. The rest only test the threshold.
MOST_REFERENCE_PHOTOS = 96
# Mirror images stand in for photos that were not taken, which a larger lesson has no need of.
MOST_MIRRORED_TILES = 16
MIRRORS = ((1,), (0,), (0, 1))
# A mirror image is taught only if, on a few tiles, it scores within this factor of the photos
# themselves. Otherwise the product has a right way round, and the wrong way must stay an alarm.
SYMMETRIC_WITHIN, SYMMETRY_TILES = 1.25, 3


@dataclass(frozen=True)
class NearestPatches:
    version: ClassVar[int] = 3

    backbone: str = DEFAULT_BACKBONE
    resolution: int = 336
    device: str = "auto"

    @property
    def embedder(self) -> Embedder:
        return Embedder(self.backbone, self.resolution, BLOCKS, self.device)

    def learn(self, lessons: Sequence[Lesson[Tile]]) -> Learned[Floats]:
        require_device(self.device)
        [lesson] = lessons
        tiles = lesson.examples
        originals = [tile for tile in tiles if not tile.retake]
        sample = evenly(originals, WHITENING_TILES)
        tokens = dict(zip(sample, self._tokens([tile.pixels for tile in sample]), strict=True))
        whitening = _whitening(tokens.values()) if tiles[0].fixed_layout else np.empty(0)
        others = self._tokens([tile.pixels for tile in tiles if tile not in tokens])
        taught = [_patches(tokens[t] if t in tokens else next(others), whitening) for t in tiles]

        own: dict[int, list[Ints]] = {tile.photo: [] for tile in tiles}
        for tile, patches in zip(tiles, taught, strict=True):
            own[tile.photo].append(patches)
        photos = len({tile.photo for tile in originals})
        if photos > 1 and len(originals) <= MOST_MIRRORED_TILES:
            for tile, mirrored in self._mirror_images({tile: tokens[tile] for tile in originals}):
                own[tile.photo].append(_patches(mirrored, whitening))

        # Each photo's references are chosen alone, so that it can be left out.
        sources = evenly(list(own), MOST_REFERENCE_PHOTOS)
        share = math.isqrt(len(originals) // photos) * REFERENCES // len(sources)
        kept = {
            photo: [coreset(block, share) for block in _joined(own[photo])] for photo in sources
        }
        references = {photo: list(map(References, blocks)) for photo, blocks in kept.items()}
        held_out = [
            _scores(
                patches, [blocks for photo, blocks in references.items() if photo != tile.photo]
            )
            for tile, patches in zip(track(tiles, "Comparing"), taught, strict=True)
        ]
        state = {"patches": np.concatenate(list(kept.values()), axis=1), "whitening": whitening}
        return Learned(state, {lesson.task: held_out}, LEAST_LIMIT)

    def scorer(self, state: Arrays) -> PatchScorer:
        return PatchScorer(state["whitening"], list(map(References, state["patches"])))

    def _tokens(self, pictures: Sequence[Pixels]) -> Iterator[Floats]:
        for _, embedding in zip(track(pictures, "Learning"), self.embedder(pictures), strict=True):
            yield _tokens_of(embedding)

    def _mirror_images(self, tokens: dict[Tile, Floats]) -> Iterator[tuple[Tile, Floats]]:
        """The tokens of each tile in each mirror under which the product is symmetric."""
        tiles = list(tokens)
        tried, rest = tiles[:SYMMETRY_TILES], tiles[SYMMETRY_TILES:]
        references = {t: list(map(References, _joined([quantised(tokens[t])]))) for t in tiles}

        def usual_peak(versions: Iterable[Floats]) -> float:
            peaks = [
                _scores(
                    quantised(version), [references[t] for t in tiles if t.photo != tile.photo]
                ).max()
                for tile, version in zip(tried, versions, strict=True)
            ]
            return float(np.median(peaks))

        limit = SYMMETRIC_WITHIN * usual_peak(tokens[tile] for tile in tried)
        for axes in MIRRORS:
            mirrored = list(self._tokens([np.flip(tile.pixels, axes) for tile in tried]))
            if usual_peak(mirrored) <= limit:
                mirrored += self._tokens([np.flip(tile.pixels, axes) for tile in rest])
                yield from zip(tiles, mirrored, strict=True)


@dataclass(frozen=True, eq=False)
class PatchScorer:
    whitening: Floats
    """[blocks, width, width], or empty."""
    references: Sequence[References]
    """For each block."""

    def __call__(self, embedding: Embedding) -> Floats:
        return _scores(_patches(_tokens_of(embedding), self.whitening), [self.references])

    def patches(self, embedding: Embedding) -> Ints:
        """[rows, columns, blocks × width]: the distance between two is the mean over the blocks."""
        blocks = _patches(_tokens_of(embedding), self.whitening)
        return quantised(np.concatenate(blocks, axis=-1, dtype=np.float32))


def _tokens_of(embedding: Embedding) -> Floats:
    """[blocks, rows, columns, width], at a length of 1."""
    tokens = np.stack([embedding.patches(block) for block in BLOCKS])
    return tokens / np.linalg.norm(tokens, axis=-1, keepdims=True)


def _whitening(tokens: Iterable[Floats]) -> Floats:
    """For each block, the inverse square root of the shrunk covariance. The mean is left in."""
    matrices = []
    for block in _joined(tokens):
        centred = block - block.mean(axis=0)
        variances, axes = np.linalg.eigh(product(centred.T, centred).astype(float))
        shrunk = variances + SHRINKAGE * variances.mean() + np.finfo(np.float32).eps
        matrices.append(axes / np.sqrt(shrunk) @ axes.T)
    return np.array(matrices, np.float32)


def _patches(tokens: Floats, whitening: Floats) -> Ints:
    """Int8 [blocks, rows, columns, width]."""
    if whitening.size:
        tokens = np.reshape(
            list(map(product, _joined([tokens]), whitening, strict=True)), tokens.shape
        )
    return quantised(tokens)


def _joined(grids: Iterable[Floats | Ints]) -> Floats:
    """[blocks, patches, width] from several [blocks, rows, columns, width]."""
    return np.concatenate([grid.reshape(len(grid), -1, grid.shape[-1]) for grid in grids], axis=1)


def _scores(patches: Ints, references: Sequence[Sequence[References]]) -> Floats:
    """The grid of scores against several sets of references, each by block. NaN without any."""
    if not references:
        return np.full(patches.shape[1:3], np.nan, np.float32)
    distances = list(map(nearest, _joined([patches]), zip(*references, strict=True), strict=True))
    grid = np.mean(distances, axis=0).clip(LEAST_DISTANCE).reshape(patches.shape[1:3])
    return smoothed(grid)
