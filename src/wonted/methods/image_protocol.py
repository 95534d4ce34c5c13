"""What a method for images is. It knows nothing of files, masks, stores or thresholds.

Like a series method, it is a frozen dataclass whose fields are its options, and it may be
`Shared`. It scores embeddings and not pixels, so that one pass of the backbone serves every task.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

import cv2

from wonted.arrays import Arrays, Floats, Ints
from wonted.methods.embedding import Embedder, Embedding
from wonted.methods.protocol import Learned, Lesson
from wonted.reading.images import Pixels

# A defect spills into the patches around it, and chance does not: this share of a patch's score
# is the mean of it and its eight neighbours.
SURROUNDINGS = 0.5


@dataclass(frozen=True, eq=False)
class Tile:
    """A taught photo, or one part of it where the task has tiles. Any mask is painted on."""

    pixels: Pixels
    """Sized for the method's embedder."""
    photo: int
    """The same for tiles of one photo, which are held out together. They come one after another."""
    retake: bool = False
    """Whether it is from a copy of the photo as another camera might have taken it."""
    fixed_layout: bool = False
    """Whether its task's photos all show the same things in the same places."""


class ImageScorer(Protocol):
    """A learned state, ready to score."""

    def __call__(self, embedding: Embedding) -> Floats:
        """Raw scores [rows, columns] on any grid over the tile, from 0 up: higher is more unusual.

        The grid is the heat map, and a photo scores the mean of its highest cells. A method that
        judges a tile as a whole returns one cell.
        """


@runtime_checkable
class Patchwise(Protocol):
    """A scorer whose raw scores are cosine distances between patches that it can show."""

    def patches(self, embedding: Embedding) -> Ints:
        """[rows, columns, width], as `quantised` gives them. Corrections keep some of these."""


class ImageMethod(Protocol):
    """Learns from one lesson for each task: all its baseline photos, none of them twice."""

    version: ClassVar[int]
    """Raise it when the same lessons give another state. Stores then learn again by themselves."""

    @property
    def embedder(self) -> Embedder:
        """What its scorer must be given."""

    def learn(self, lessons: Sequence[Lesson[Tile]]) -> Learned[Floats]:
        """Held-out scores are one grid for each tile, NaN where its photo was not held out."""

    def scorer(self, state: Arrays) -> ImageScorer: ...


def evenly[T](examples: Sequence[T], most: int) -> list[T]:
    """All the examples or, where there are more than `most`, that many from first to last."""
    count = min(most, len(examples))
    return [examples[index * len(examples) // count] for index in range(count)]


def smoothed(grid: Floats) -> Floats:
    """A grid of patch scores, each drawn towards those around it."""
    return grid + SURROUNDINGS * (cv2.blur(grid, (3, 3), borderType=cv2.BORDER_REFLECT) - grid)
