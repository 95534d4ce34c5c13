"""DCdetector as the paper writes it: full-width projections and W×W maps.

It reads a `DCdetector`'s weights and shares none of its arithmetic. It is the oracle in the tests
and the baseline for speed.
"""

import math

import torch
import torch.nn.functional as F

from wonted.methods.dcdetector import DCdetector


def attention(model: DCdetector, embedding, tokens):
    """Maps [batch, layers, heads, tokens, tokens] of tokens [batch, tokens, features]."""
    kernel = embedding.convolution.unflatten(0, (3, -1)).permute(2, 1, 0)
    embedded = F.conv1d(F.pad(tokens.mT, (1, 1), mode="circular"), kernel).mT + embedding.positions
    embedded = embedded.contiguous()
    queries, keys = (
        F.linear(embedded, projection.weight.T, projection.bias)
        .unflatten(-1, (model.layers, model.heads, -1))
        .permute(0, 2, 3, 1, 4)
        for projection in (model.query, model.key)
    )
    return (queries @ keys.mT / math.sqrt(queries.shape[-1])).softmax(dim=-1)


def maps(model: DCdetector, windows):
    """For each patch size, the patch-wise and in-patch maps [batch, layers, heads, W, W]."""
    if model.instance_norm:
        variance, mean = torch.var_mean(windows, dim=1, correction=0, keepdim=True)
        windows = (windows - mean) / (variance + 1e-5).sqrt()
    for index, size in enumerate(model.patch_sizes):
        count = model.window // size
        patches = windows.reshape(-1, count, size)
        patch_wise = attention(model, model.patch_wise[index], patches) / size
        in_patch = attention(model, model.in_patch[index], patches.mT) / count
        yield (
            patch_wise.repeat_interleave(size, dim=-1).repeat_interleave(size, dim=-2),
            in_patch.tile(count, count),
        )


def symmetric_kl(p, q):
    """KL(p‖q) + KL(q‖p) of each row [batch, W], averaged over heads and summed over layers."""
    return ((p - q) * ((p + 1e-4).log() - (q + 1e-4).log())).sum(dim=-1).mean(dim=2).sum(dim=1)


def score(pairs):
    return sum(symmetric_kl(patch_wise, in_patch) for patch_wise, in_patch in pairs)


def loss(pairs):
    return sum(
        symmetric_kl(in_patch, patch_wise.detach()).mean() / 2
        + symmetric_kl(patch_wise, in_patch.detach()).mean() / 2
        for patch_wise, in_patch in pairs
    )
