"""`method="arcade"` for images: the photos of every task meet one network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wonted.arrays import Arrays, Floats
from wonted.errors import WontedError
from wonted.methods import Kind
from wonted.methods.arcade.memory import FOLDS, Head, Memory
from wonted.methods.arcade.options import ArcadeOptions
from wonted.methods.arcade.prior import Design
from wonted.methods.device import choose_device
from wonted.methods.embedding import DEFAULT_BACKBONE, RESOLUTIONS, Embedder, Embedding
from wonted.methods.image_protocol import ImageScorer, Tile
from wonted.methods.protocol import Learned, Lesson
from wonted.progress import track
from wonted.reading.images import Pixels

# A middle block's patches see small defects; the last block's class token knows what a thing is.
BLOCK = {"patches": 6, "dinov2": 12}
RESOLUTION = {"patches": 336, "dinov2": 112}
MID_GREY = 127.5


@dataclass(frozen=True)
class ImageArcade(ArcadeOptions):
    """ARCADe with the wide head, over each patch of a photo or, by its prior, over the whole."""

    version: ClassVar[int] = 1
    kind: ClassVar[Kind] = "images"

    backbone: str = DEFAULT_BACKBONE
    resolution: int | None = None
    """The prior's own unless given."""

    @property
    def group(self) -> str:
        return f"{super().group}/{self.backbone}/{self.embedder.resolution}"

    @property
    def embedder(self) -> Embedder:
        design = self.loaded.design
        if design.backbone == "blocks":
            height, width, _ = design.shape
            return Unembedded("", max(height, width, RESOLUTIONS[0]), (0,), sides=(width, height))
        return embedder_for(design.backbone, self.backbone, self.resolution, self.device)

    def learn(self, lessons: Sequence[Lesson[Tile]]) -> Learned[Floats]:
        choose_device(self.device)
        memory = Memory(self.learner)
        firsts = {lesson.task: list(self._tiles(lesson)) for lesson in lessons if lesson.first}
        # A lone photo has no other to be compared with, so it is never held out.
        lone = {task for task, tiles in firsts.items() if not any(fold for fold, _ in tiles)}
        for task, tiles in firsts.items():
            for fold, grid in tiles:
                memory.teach(_examples(grid), 0 if task in lone else 1 << fold)
        heads, so_far = memory.held_out_heads(), memory.head()
        scores = {
            task: [_scores(heads[fold], grid) for fold, grid in tiles]
            for task, tiles in firsts.items()
        }

        for lesson in (lesson for lesson in lessons if not lesson.first):
            ordinary = np.sqrt(np.concatenate(scores[lesson.task], axis=None))
            for _, grid in self._tiles(lesson):
                memory.trust(_examples(grid), so_far, ordinary)
        unknown = {task: [np.full_like(grid, np.nan) for grid in scores[task]] for task in lone}
        return Learned(memory.head().state, {**scores, **unknown})

    def scorer(self, state: Arrays) -> ImageScorer:
        head, design = Head.load(self.learner, state), self.loaded.design
        return lambda embedding: _scores(head, _cells(embedding, design))

    def _tiles(self, lesson: Lesson[Tile]) -> Iterator[tuple[int, Floats]]:
        """Each tile's fold, which is that of its photo, and its cells."""
        _, ranks = np.unique([tile.photo for tile in lesson.examples], return_inverse=True)
        embeddings = self.embedder([tile.pixels for tile in lesson.examples])
        for rank, embedding in zip(track(ranks, "Learning"), embeddings, strict=True):
            yield rank % FOLDS, _cells(embedding, self.loaded.design)


@dataclass(frozen=True, kw_only=True)
class Unembedded(Embedder):
    """For the paper's four blocks, which are part of the prior and read the pixels themselves.

    A picture is one token, which is its class token and its one patch, after any block.
    """

    sides: tuple[int, int]

    def size(self, width: float, height: float) -> tuple[int, int]:
        return self.sides

    def __call__(self, pictures: Sequence[Pixels]) -> Iterator[Embedding]:
        for pixels in pictures:
            token = pixels.ravel() - np.float32(MID_GREY)
            yield Embedding(dict.fromkeys(self.blocks, np.stack([token, token])), (1, 1))


def embedder_for(
    tokens: str, model: str = DEFAULT_BACKBONE, resolution: int | None = None, device: str = "auto"
) -> Embedder:
    """The embedder under a design whose backbone is `patches` or `dinov2`."""
    side = RESOLUTION[tokens] if resolution is None else resolution
    return Embedder(model, side, (BLOCK[tokens],), device)


def _cells(embedding: Embedding, design: Design) -> Floats:
    """A picture's examples [rows, columns, *design.shape]: one cell, if it is judged whole."""
    if design.backbone == "blocks":
        pixels = embedding.class_token(0).reshape(1, 1, *design.shape[:2], 3) + MID_GREY
        return pixels if design.shape[2] == 3 else pixels.mean(-1, keepdims=True)
    block = BLOCK[design.backbone]
    whole = design.backbone == "dinov2"
    grid = embedding.class_token(block)[None, None] if whole else embedding.patches(block)
    if grid.shape[2:] != design.shape:
        raise WontedError(
            f"The prior reads tokens of {design.shape[0]} numbers, and this backbone's have"
            f" {grid.shape[2]}. Use the backbone that it was meta-trained on."
        )
    return grid


def _examples(cells: Floats) -> Floats:
    return cells.reshape(-1, *cells.shape[2:])


def _scores(head: Head, cells: Floats) -> Floats:
    """Novelty itself, which grows like a cosine distance, as thresholds for photos expect."""
    return head(_examples(cells)).reshape(cells.shape[:2]) ** 2
