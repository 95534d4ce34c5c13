"""Frozen DINOv2 tokens of a picture, which every image method builds on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wonted.errors import WontedError
from wonted.methods.embedding_network import PATCH, load_network
from wonted.reading.images import Pixels

DEFAULT_BACKBONE = "facebook/dinov2-small"
# Attention grows with the fourth power of the resolution. Past this, tiles are the way to go.
RESOLUTIONS = range(2 * PATCH, 1025)


@dataclass(frozen=True, eq=False)
class Embedding:
    """One picture's tokens after some blocks, each through the backbone's final layer norm."""

    tokens: Mapping[int, Tensor]
    """For each block, float32 [1 + rows × columns, width], on the embedder's device."""
    grid: tuple[int, int]

    def patches(self, block: int) -> Tensor:
        """[rows, columns, width]."""
        return self.tokens[block][1:].unflatten(0, self.grid)

    def class_token(self, block: int) -> Tensor:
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

    def __call__(self, pictures: Sequence[Pixels]) -> Iterator[Embedding]:
        """Embed pictures whose sides are whole patches, a batch at a time as they are asked for."""
        network = load_network(self.backbone, self.device)
        for (height, width, _), same_size in groupby(pictures, key=np.shape):
            alike = list(same_size)
            for first in range(0, len(alike), network.batch):
                batch = torch.from_numpy(np.stack(alike[first : first + network.batch]))
                tokens = network.tokens(batch, self.blocks)
                for index in range(len(batch)):
                    own = {block: after[index] for block, after in tokens.items()}
                    yield Embedding(own, (height // PATCH, width // PATCH))
