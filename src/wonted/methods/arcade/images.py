"""`method="arcade"` for images: the photos of every task meet one network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from wonted.arrays import Arrays, Floats
from wonted.data.images import Pixels
from wonted.errors import WontedError
from wonted.methods import Kind
from wonted.methods.arcade.memory import FOLDS, TRUST, Head, Memory
from wonted.methods.arcade.options import ArcadeOptions
from wonted.methods.arcade.prior import Design
from wonted.methods.device import choose_device
from wonted.methods.embedding import DEFAULT_BACKBONE, Embedder, Embedding
from wonted.methods.image_protocol import Tile
from wonted.methods.protocol import Learned, Lesson

# A middle block's patches see small defects; the last block's class token knows what a thing is.
BLOCK = {"patches": 6, "dinov2": 12}
RESOLUTION = {"patches": 336, "dinov2": 112}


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
            return Unembedded("", RESOLUTION["dinov2"], (), sides=design.shape[1::-1])
        return embedder_for(design.backbone, self.backbone, self.resolution, self.device)

    def learn(self, lessons: Sequence[Lesson[Tile]]) -> Learned[Floats]:
        choose_device(self.device)
        memory, design = Memory(self.learner), self.loaded.design
        first_lessons: dict[str, list[tuple[int | None, Floats]]] = {}
        for lesson in lessons:
            photos, ranks = np.unique([t.photo for t in lesson.examples], return_inverse=True)
            embeddings = self.embedder([tile.pixels for tile in lesson.examples])
            for fold, embedding in zip(ranks % FOLDS, embeddings, strict=True):
                grid = cells(embedding, design)
                examples = grid.reshape(-1, *design.shape)
                if not lesson.first:
                    memory.teach(examples, weight=TRUST)
                    continue
                held = len(photos) > 1  # A lone photo has no other to be compared with.
                memory.teach(examples, 1 << fold if held else 0)
                first_lessons.setdefault(lesson.task, []).append((fold if held else None, grid))

        scorers = [GridScorer(memory.head(without=fold), design) for fold in range(FOLDS)]
        held_out: dict[str, Sequence[Floats]] = {
            task: [
                np.full(grid.shape[:2], np.nan) if fold is None else scorers[fold].of_cells(grid)
                for fold, grid in tiles
            ]
            for task, tiles in first_lessons.items()
        }
        return Learned(memory.head().state, held_out)

    def scorer(self, state: Arrays) -> "GridScorer":
        return GridScorer(Head.load(self.learner, state), self.loaded.design)


@dataclass(frozen=True)
class GridScorer:
    head: Head
    design: Design

    def __call__(self, embedding: Embedding) -> Floats:
        return self.of_cells(cells(embedding, self.design))

    def of_cells(self, grid: Floats) -> Floats:
        return self.head(grid.reshape(-1, *self.design.shape)).reshape(grid.shape[:2])


@dataclass(frozen=True, kw_only=True)
class Unembedded(Embedder):
    """For the paper's four blocks, which are part of the prior and read the pixels themselves."""

    sides: tuple[int, ...]

    def size(self, width: float, height: float) -> tuple[int, int]:
        return self.sides[0], self.sides[1]

    def __call__(self, pictures: Sequence[Pixels]) -> Iterator[Embedding]:
        return (Embedding({0: torch.tensor(pixels)}, (1, 1)) for pixels in pictures)


def embedder_for(
    tokens: str, model: str = DEFAULT_BACKBONE, resolution: int | None = None, device: str = "auto"
) -> Embedder:
    """The embedder under a design whose backbone is `patches` or `dinov2`."""
    side = RESOLUTION[tokens] if resolution is None else resolution
    return Embedder(model, side, (BLOCK[tokens],), device)


def cells(embedding: Embedding, design: Design) -> Floats:
    """A picture's examples [rows, columns, *design.shape]: one cell, if it is judged whole."""
    if design.backbone == "blocks":
        pixels = embedding.tokens[0].float()
        return (pixels if design.shape[2] > 1 else pixels.mean(2, keepdim=True))[None, None].numpy()
    block = BLOCK[design.backbone]
    whole = design.backbone == "dinov2"
    grid = embedding.class_token(block)[None, None] if whole else embedding.patches(block)
    if grid.shape[2:] != design.shape:
        raise WontedError(
            f"The prior reads tokens of {design.shape[0]} numbers, and this backbone's have"
            f" {grid.shape[2]}. Use the backbone that it was meta-trained on."
        )
    return grid.cpu().numpy()
