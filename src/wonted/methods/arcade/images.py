"""`method="arcade"` for images: the photos of every task meet one network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from wonted.arrays import Arrays, Floats
from wonted.errors import WontedError
from wonted.methods import Kind
from wonted.methods.arcade.experts import FOLDS, Expert, Memory, score_with_each
from wonted.methods.arcade.learner import Learner
from wonted.methods.arcade.method import Arcade
from wonted.methods.arcade.prior import Design
from wonted.methods.arcade.wide import linear_head
from wonted.methods.device import choose_device
from wonted.methods.embedding import DEFAULT_BACKBONE, RESOLUTIONS, Embedder, Embedding
from wonted.methods.image_protocol import ImageScorer, Tile, smoothed
from wonted.methods.protocol import Learned, Lesson
from wonted.progress import track
from wonted.reading.images import Pixels

# A middle block's patches see small defects; the last block's class token knows what a thing is.
BLOCK = {"patches": 6, "dinov2": 12}
RESOLUTION = {"patches": 336, "dinov2": 168}
MID_GREY = 127.5
# Patches that choose a photo's expert. With 16 experts, they cost as much as the photo itself.
GATE_PATCHES = 36
# A photo is of another kind when the taught photos explain less than this share of its class token.
# Its scores are doubled there, and grow with this power. Both were set on CIFAR-FS's validation
# classes; photos of one product explain over half of each other.
SAME_KIND, STEEPNESS = 0.14, 4
# The most that being of another kind adds, as a multiple of the patches' own scores.
LARGEST_BOOST = 10


@dataclass(frozen=True)
class ImageArcade(Arcade[Tile]):
    """ARCADe over each patch of a photo and its kind or, by its prior, over the whole alone.

    Tasks take the experts in turn.
    """

    version: ClassVar[int] = 3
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
            return RawPixels("", max(height, width, RESOLUTIONS[0]), (0,), sides=(width, height))
        embedder = embedder_for(design.backbone, self.backbone, self.resolution, self.device)
        return replace(embedder, blocks=tuple(sorted({*embedder.blocks, BLOCK["dinov2"]})))

    def extend(self, state: Arrays, lessons: Sequence[Lesson[Tile]]) -> Learned[Floats]:
        choose_device(self.device)
        (lesson,), design, tasks = lessons, self.loaded.design, int(state.get("tasks", 0))
        embeddings = self.embedder([tile.pixels for tile in lesson.examples])
        counted = zip(track(lesson.examples, "Learning"), embeddings, strict=True)
        tiles = [_examples(embedding, design) for _, embedding in counted]
        folds = np.unique([tile.photo for tile in lesson.examples], return_inverse=True)[1] % FOLDS

        extended: Arrays = {"tasks": np.array(tasks + 1)}
        without_folds = {}
        for head, learner in self._heads.items():
            memory, index = Memory.of(learner, state.get(head)), tasks % learner.experts
            examples = (
                (_flat(tile[head]), np.full(len(_flat(tile[head])), 1 << fold))
                for tile, fold, given in zip(tiles, folds, lesson.examples, strict=True)
                if head == "cells" or not given.retake  # SAME_KIND counts each photo once.
            )
            expert, without_folds[head] = memory[index].taught(examples, full_weight=True)
            extended[head] = memory.replacing({index: expert}).table
        held_out = [
            _scores(tile, {head: [experts[fold]] for head, experts in without_folds.items()})
            for tile, fold in zip(tiles, folds, strict=True)
        ]
        return Learned(extended, {lesson.task: held_out})

    def scorer(self, state: Arrays) -> ImageScorer:
        design, used = self.loaded.design, range(min(int(state["tasks"]), self.learner.experts))
        experts = {
            head: [Expert.of(learner, state[head][index]) for index in used]
            for head, learner in self._heads.items()
        }
        return lambda embedding: _scores(_examples(embedding, design), experts)

    @cached_property
    def _heads(self) -> dict[str, Learner]:
        """The prior's learner for a photo's cells and, if those are patches, one for its kind."""
        design, learner = self.loaded.design, self.learner
        if design.backbone != "patches":
            return {"cells": learner}
        kinds = linear_head(design.shape[0], learner.experts)
        return {"cells": learner, "kinds": kinds.to(learner.device)}


@dataclass(frozen=True, kw_only=True)
class RawPixels(Embedder):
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


def _examples(embedding: Embedding, design: Design) -> dict[str, Floats]:
    """For each head, a picture's examples [rows, columns, *design.shape]."""
    if design.backbone == "blocks":
        pixels = embedding.class_token(0).reshape(1, 1, *design.shape[:2], 3) + MID_GREY
        return {"cells": pixels if design.shape[2] == 3 else pixels.mean(-1, keepdims=True)}
    whole = embedding.class_token(BLOCK["dinov2"])[None, None].copy()
    if whole.shape[2:] != design.shape:
        raise WontedError(
            f"The prior reads tokens of {design.shape[0]} numbers, and this backbone's have"
            f" {whole.shape[2]}. Use the backbone that it was meta-trained on."
        )
    if design.backbone == "dinov2":
        return {"cells": whole}
    return {"cells": embedding.patches(BLOCK["patches"]), "kinds": whole}


def _flat(grid: Floats) -> Floats:
    return grid.reshape(-1, *grid.shape[2:])


def _scores(picture: dict[str, Floats], experts: dict[str, list[Expert]]) -> Floats:
    """A grid of novelty, which grows like a cosine distance, as thresholds for photos expect."""
    cells = _flat(picture["cells"])
    gate = np.linspace(0, len(cells) - 1, min(len(cells), GATE_PATCHES), dtype=int)
    best = np.square(score_with_each(experts["cells"], cells[gate])).mean(axis=0).argmin()
    grid = smoothed(experts["cells"][best](cells).reshape(picture["cells"].shape[:2]) ** 2)
    if "kinds" not in picture:
        return grid
    explained = 1 - float(score_with_each(experts["kinds"], _flat(picture["kinds"])).min()) ** 2
    return grid * (1 + 1 / (1 / LARGEST_BOOST + (explained / SAME_KIND) ** STEEPNESS))
