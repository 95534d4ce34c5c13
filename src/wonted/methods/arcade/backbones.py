"""From examples to features: the paper's network for pictures, and ours for series windows."""

import math

import torch
from torch import Tensor, nn

from wonted.methods.dcdetector import DCdetector, discrepancy

BLOCKS = 4

PATCH_SIZES = (4, 8)
HEADS = 2
FILTERS = 32
FEATURES = 128
LEVELS = 8
# In the channel's taught standard deviations: anything flatter has no shape worth magnifying.
QUIET = 0.02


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
        self.to(memory_format=torch.channels_last)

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


class WindowBackbone(nn.Module):
    """Features of one channel's windows [windows, rows]: their shape, level and amplitude.

    `reader` sees the shape. The rest has a skip connection, so features keep growing with a fault.
    """

    features = FEATURES + LEVELS

    def __init__(self, reader: DualAttention | Convolutions) -> None:
        super().__init__()
        self.reader = reader
        self.mix = nn.Sequential(
            nn.Linear(reader.features + LEVELS, FEATURES),
            nn.LayerNorm(FEATURES),
            nn.GELU(),
            nn.Linear(FEATURES, FEATURES),
            nn.GELU(),
        )

    def forward(self, windows: Tensor) -> Tensor:
        windows = 4 * (windows / 4).asinh()  # linear over the usual range, and never overflowing
        mean = windows.mean(1, keepdim=True)
        centred, steps = windows - mean, windows.diff().abs()
        deviation = centred.square().mean(1).sqrt()
        sizes = torch.stack(
            [deviation, steps.mean(1), steps.amax(1), steps.diff().abs().mean(1)], 1
        )
        extremes = torch.stack([windows.amin(1), windows.amax(1), deviation], 1)
        level = torch.cat([mean, extremes, (sizes + QUIET).log()], 1)
        shape = self.reader(centred / (deviation[:, None] + QUIET))
        return torch.cat([self.mix(torch.cat([shape, level], 1)), level], 1)


class DualAttention(nn.Module):
    """DCdetector's two views. Each token is read beside what it attends to, the tokens of a view
    are pooled, and the discrepancy between the views is added at each patch size."""

    features = len(PATCH_SIZES) * (2 * 2 * FILTERS + 2)

    def __init__(self, window: int) -> None:
        super().__init__()
        self.attention = DCdetector(window, PATCH_SIZES, layers=1, heads=HEADS, width=FILTERS)
        self.readers = nn.ModuleList(
            nn.Sequential(
                nn.Linear((2 + HEADS) * length, FILTERS), nn.ReLU(), nn.Linear(FILTERS, FILTERS)
            )
            for size in PATCH_SIZES
            for length in (size, window // size)
        )

    def forward(self, windows: Tensor) -> Tensor:
        scales = self.attention(windows)
        views = [view for scale in scales for view in scale]
        parts = [_pooled(discrepancy(scale)[..., None]).log1p() for scale in scales]
        for (tokens, attention), reader in zip(views, self.readers, strict=True):
            attended = [head @ tokens for head in attention[:, 0].unbind(1)]
            beside = torch.cat([tokens, *attended], -1)
            parts.append(_pooled(reader(torch.cat([beside[:, 1:], tokens[:, :-1]], -1)).relu()))
        return torch.cat(parts, 1)


class Convolutions(nn.Module):
    """Three strided convolutions, pooled after each: a plain alternative to `DualAttention`."""

    features = 3 * 2 * FILTERS

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv1d(inputs, FILTERS, 5, stride=2, padding=2) for inputs in (1, FILTERS, FILTERS)
        )

    def forward(self, windows: Tensor) -> Tensor:
        hidden, parts = windows[:, None], []
        for layer in self.layers:
            hidden = layer(hidden).relu()
            parts.append(_pooled(hidden.mT))
        return torch.cat(parts, 1)


def _pooled(tokens: Tensor) -> Tensor:
    """The mean and maximum [windows, 2 × features] over tokens: what happens, and not when."""
    return torch.cat([tokens.mean(1), tokens.max(1).values], 1)
