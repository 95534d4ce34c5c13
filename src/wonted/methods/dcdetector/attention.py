"""Multi-head attention maps, computed without ever widening a token.

A token's embedding is linear in z = [previous token, token, next token, one-hot position], and so
are its query and key. The logit of token i attending to token j is therefore zᵢ·G·zⱼᵀ, for a small
matrix G that depends on the weights alone. Gradients reach the paper's weights through G.
"""

import math

import torch
from torch import Generator, Tensor, nn

KERNEL = 3  # a token and its two neighbours


class Embedding(nn.Module):
    """One view's embedding: a circular convolution over its tokens, plus sinusoidal positions."""

    positions: Tensor

    def __init__(self, tokens: int, features: int, width: int, generator: Generator | None) -> None:
        super().__init__()
        fan_in = KERNEL * features
        kaiming = torch.randn(fan_in, width, generator=generator) * math.sqrt(2 / fan_in)
        self.convolution = nn.Parameter(kaiming)
        self.register_buffer("positions", sinusoids(tokens, width), persistent=False)


class Projection(nn.Module):
    """The query or the key projection of every layer. Both views and all scales share it."""

    def __init__(self, layers: int, heads: int, width: int, generator: Generator | None) -> None:
        super().__init__()
        bound = 1 / math.sqrt(width)  # as `nn.Linear` starts
        weight, bias = torch.empty(width, layers * width), torch.empty(layers * width)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound, generator=generator))
        self.bias = nn.Parameter(bias.uniform_(-bound, bound, generator=generator))
        self.maps = layers * heads

    def forward(self, embeddings: list[Embedding]) -> list[Tensor]:
        """For each embedding, the matrices [maps, len(z), head width] that project its z."""
        parts = [part for each in embeddings for part in (each.convolution, each.positions)]
        projected = (torch.cat(parts) @ self.weight).split([len(part) for part in parts])
        # Each z holds exactly one position, so the bias can ride on the position rows.
        return [
            torch.cat([values, positions + self.bias]).unflatten(1, (self.maps, -1)).transpose(0, 1)
            for values, positions in zip(projected[::2], projected[1::2], strict=True)
        ]


def sinusoids(tokens: int, width: int) -> Tensor:
    """The Transformer's position code [tokens, width]: sines and cosines, interleaved."""
    angles = torch.arange(tokens)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


def fold(query: Tensor, key: Tensor) -> Tensor:
    """G as [query's z, maps, key's z], from two projections [maps, len(z), head width].

    Its logits are in base 2, because PyTorch's `exp2` is several times as fast as its `exp`.
    """
    scale = math.log2(math.e) / math.sqrt(query.shape[-1])
    return (query @ key.mT * scale).transpose(0, 1).contiguous()


def attend(tokens: Tensor, folded: Tensor) -> Tensor:
    """Attention [batch, maps, query, key] among tokens [batch, tokens, features]."""
    batch, count, features = tokens.shape
    ring = torch.cat([tokens[:, -1:], tokens, tokens[:, :1]], dim=1).flatten(1)
    values = ring.unfold(1, KERNEL * features, features).contiguous()

    # Multiplying by the one-hot part of z only picks a row of G, and then a column.
    parts = [KERNEL * features, count]
    value_rows, position_rows = folded.transpose(0, 2).flatten(1).split(parts)
    keys = (values @ value_rows).add_(position_rows).view(batch, -1, sum(parts))
    value_columns, position_columns = keys.split(parts, dim=-1)
    logits = torch.baddbmm(position_columns, value_columns, values.mT)

    # Keys go outermost in memory: a softmax along a short inner axis wastes the vector registers.
    logits = logits.view(batch, count, -1, count).transpose(0, 1).contiguous()
    weights = logits.sub_(logits.detach().amax(dim=0)).exp2_()
    return (weights * weights.sum(dim=0).reciprocal()).permute(1, 2, 3, 0)
