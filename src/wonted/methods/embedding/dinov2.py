"""DINOv2 as an ONNX graph, written straight from its weights."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load

from wonted.arrays import Floats
from wonted.methods.embedding.runtime import FLOAT32, MICROSOFT, Graph

ARCHITECTURES = ("dinov2", "dinov2_with_registers")
# ImageNet's colour statistics, with which DINOv2 was trained.
MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)
# Weights get 7 bits: with 8, the sums of pairs of products overflow on AVX2.
LARGEST_WEIGHT = 63


def backbone_graph(folder: Path, patch: int, depths: Sequence[float], int8: bool) -> bytes:
    """DINOv2 as far as the last of `depths`, which are shares of its blocks.

    It takes `patches` [count, patch × patch × 3] as bytes, and the matrices `down` [rows, side] and
    `across` [columns, side], which resample its table of positions. For each depth it gives tokens
    [1, 1 + registers + count, width], through the final layer norm.
    """
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") not in ARCHITECTURES or config.get("patch_size") != patch:
        raise ValueError(f"it is a {config.get('model_type')} model, not DINOv2")
    file = (folder / "model.safetensors").read_bytes()
    weights = {
        name.removeprefix(f"{config['model_type']}."): values.astype(np.float32)
        for name, values in load(file).items()
    }
    network = _Dinov2(weights, config, int8)
    try:
        hidden, outputs, done = network.embeddings(), [], 0
        for depth in (int(share * config["num_hidden_layers"]) for share in depths):
            for block in range(done, depth):
                hidden = network.block(hidden, block)
            outputs.append(network.norm(hidden, "layernorm"))
            done = depth
    except KeyError as error:
        raise ValueError(f"it lacks {error}") from error
    return network.graph.serialised(
        outputs,
        checksum=hashlib.sha256(file).hexdigest(),
        side=str(network.side),
        registers=str(config.get("num_register_tokens", 0)),
    )


class _Dinov2:
    """The model's parts, under the names that transformers gives their weights."""

    def __init__(self, weights: Mapping[str, Floats], config: Mapping[str, Any], int8: bool):
        self.graph = Graph()
        self._weights, self._config, self._int8 = weights, config, int8

    @property
    def side(self) -> int:
        """Of the square table of positions."""
        return round((self._weights["embeddings.position_embeddings"].shape[1] - 1) ** 0.5)

    def embeddings(self) -> str:
        node, side = self.graph, self.side
        kernel, bias = self._layer("embeddings.patch_embeddings.projection")
        width = len(bias)
        kernel = kernel.transpose(2, 3, 1, 0) / DEVIATION[:, None]
        bias = bias - np.einsum("c,yxcw->w", MEAN, kernel)
        kernel = kernel.reshape(-1, width)
        pixels = node.input("patches", np.uint8, "count", len(kernel))
        patches = node("MatMul", node("Cast", pixels, to=FLOAT32), kernel)

        [table] = self._weights["embeddings.position_embeddings"]
        down = node.input("down", np.float32, "rows", side)
        rows = node("MatMul", down, (table[1:] + bias).reshape(side, -1))
        across = node.input("across", np.float32, "columns", side)
        positions = node("MatMul", across, node("Reshape", rows, [-1, side, width]))
        patches = node("Add", patches, node("Reshape", positions, [1, -1, width]))

        first = self._weights["embeddings.cls_token"] + table[0]
        registers = self._weights.get("embeddings.register_tokens", first[:, :0])
        return node("Concat", np.concatenate([first, registers], axis=1), patches, axis=1)

    def block(self, hidden: str, number: int) -> str:
        node, name = self.graph, f"encoder.layer.{number}"
        normed = self.norm(hidden, f"{name}.norm1")
        parts = (f"{name}.attention.attention.{part}" for part in ("query", "key", "value"))
        projected = [self._linear(normed, *self._layer(part)) for part in parts]
        heads = self._config["num_attention_heads"]
        mixed = node("MultiHeadAttention", *projected, num_heads=heads, domain=MICROSOFT)
        out = self._layer(f"{name}.attention.output.dense", f"{name}.layer_scale1")
        hidden = node("Add", hidden, self._linear(mixed, *out))

        normed = self.norm(hidden, f"{name}.norm2")
        # Rounding the first block's MLP can cause several times the error of all the rest.
        linear = partial(self._linear, exact=number == 0)
        if self._config.get("use_swiglu_ffn"):
            halves = (np.split(part, 2) for part in self._layer(f"{name}.mlp.weights_in"))
            gate, up = (linear(normed, *half) for half in zip(*halves, strict=True))
            inner, last = node("Mul", node("Mul", gate, node("Sigmoid", gate)), up), "weights_out"
        else:
            inner, last = node("Gelu", linear(normed, *self._layer(f"{name}.mlp.fc1"))), "fc2"
        out = self._layer(f"{name}.mlp.{last}", f"{name}.layer_scale2")
        return node("Add", hidden, linear(inner, *out))

    def norm(self, hidden: str, name: str) -> str:
        epsilon = self._config["layer_norm_eps"]
        return self.graph("LayerNormalization", hidden, *self._layer(name), epsilon=epsilon)

    def _layer(self, name: str, scale: str | None = None) -> tuple[Floats, Floats]:
        """A weight and its bias, with the layer scale that follows them folded in."""
        weight = self._weights[f"{name}.weight"]
        bias = self._weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))
        if scale is None:
            return weight, bias
        factors = self._weights[f"{scale}.lambda1"]
        return weight * factors[:, None], bias * factors

    def _linear(self, values: str, weight: Floats, bias: Floats, exact: bool = False) -> str:
        if exact or not self._int8:
            return self.graph("Add", self.graph("MatMul", values, weight.T), bias)
        steps = np.maximum(np.abs(weight).max(axis=1) / LARGEST_WEIGHT, np.float32(1e-12))
        rounded = np.round(weight.T / steps).astype(np.int8)
        operands = values, rounded, steps, "", bias
        return self.graph("DynamicQuantizeMatMul", *operands, domain=MICROSOFT)
