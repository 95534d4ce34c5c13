"""The paper's four-block network."""

import math

import torch
from torch import Tensor, nn

BLOCKS = 4


class FourBlocks(nn.Sequential):
    """Features of 8-bit pictures [pictures, height, width, colours].

    A block is convolution, ReLU, max-pool and batch norm, as in the authors' program. Pooling
    before the ReLU gives the same values for a quarter of the work.
    """

    def __init__(self, shape: tuple[int, ...], filters: int, bfloat16: bool = False) -> None:
        height, width, colours = shape
        super().__init__(*(_block(n, filters) for n in [colours] + [filters] * (BLOCKS - 1)))
        self.features = filters * math.ceil(height / 2**BLOCKS) * math.ceil(width / 2**BLOCKS)
        self.autocast = bfloat16
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: Tensor) -> Tensor:
        ink = 1 - pictures.permute(0, 3, 1, 2) / 255  # so that padding continues a white page
        with torch.autocast(ink.device.type, torch.bfloat16, enabled=self.autocast):
            return super().forward(ink).flatten(1).float()


def _block(inputs: int, filters: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, filters, 3, padding=1),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.ReLU(),
        nn.BatchNorm2d(filters, eps=1e-3),
    )
