"""Frozen DINOv2 tokens of a picture, which every image method builds on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.methods.embedding.backbone import DEFAULT_BACKBONE, PATCH, Network, load_network
from wonted.reading.images import Pixels

__all__ = ["DEFAULT_BACKBONE", "RESOLUTIONS", "Embedder", "Embedding"]

# Attention grows with the fourth power of the resolution. Past this, tiles are the way to go.
RESOLUTIONS = range(2 * PATCH, 1025)


@dataclass(frozen=True, eq=False)
class Embedding:
    """One picture's tokens after some blocks, each through the backbone's final layer norm."""

    tokens: Mapping[int, Floats]
    """For each block, float32 [1 + rows × columns, width]."""
    grid: tuple[int, int]

    def patches(self, block: int) -> Floats:
        """[rows, columns, width]."""
        return self.tokens[block][1:].reshape(*self.grid, -1)

    def class_token(self, block: int) -> Floats:
        """[width]."""
        return self.tokens[block][0]


@dataclass(frozen=True)
class Embedder:
    """Which tokens to compute. Making one costs nothing: weights load at first use, and once."""

    backbone: str
    """A model on the Hugging Face hub, or a folder."""
    resolution: int
    """A picture keeps its shape, and is given the area of a square with this side."""
    blocks: tuple[int, ...]
    """From 1 to 12; twelfths of the depth in a deeper backbone. Later blocks are not run."""
    device: str = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.resolution, int) or self.resolution not in RESOLUTIONS:
            raise WontedError(
                f"The resolution must be a whole number from {RESOLUTIONS[0]} to {RESOLUTIONS[-1]},"
                f" not {self.resolution!r}. For finer detail in large photos, use --tiles."
            )

    def size(self, width: float, height: float) -> tuple[int, int]:
        """The width and height, in whole patches, at which such a picture is embedded."""
        patches = (self.resolution / PATCH) ** 2
        columns = np.clip(np.sqrt(patches * width / height), 1, patches)
        return PATCH * round(columns), PATCH * round(patches / columns)

    def fitted(self, picture: Image.Image) -> Pixels:
        """The whole of an RGB picture, at that size."""
        return np.array(picture.resize(self.size(*picture.size), Image.Resampling.BICUBIC))

    @property
    def checksum(self) -> str:
        """Of the backbone's weights."""
        return self._network.checksum if self.backbone else ""

    def __call__(self, pictures: Sequence[Pixels]) -> Iterator[Embedding]:
        """Embed pictures whose sides are whole patches, each when it is asked for."""
        for picture in pictures:
            tokens = zip(sorted(self.blocks), self._network.tokens(picture), strict=True)
            yield Embedding(dict(tokens), (picture.shape[0] // PATCH, picture.shape[1] // PATCH))

    @property
    def _network(self) -> Network:
        return load_network(self.backbone, tuple(sorted(self.blocks)), self.device)
