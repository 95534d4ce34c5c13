"""Loading the backbone, and running no more of it than is needed."""

from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from wonted.errors import WontedError, needs_extra
from wonted.methods.device import scoring_device

PATCH = 14
BLOCKS = 12
ARCHITECTURES = ("dinov2", "dinov2_with_registers")
FILES = ("config.json", "model.safetensors")
# ImageNet's colour statistics, with which DINOv2 was trained.
MEAN = 255 * torch.tensor([0.485, 0.456, 0.406])
SPREAD = 255 * torch.tensor([0.229, 0.224, 0.225])
ACCELERATOR_BATCH = 16


class Network:
    """A DINOv2 model on one device, in the fastest precision that the device has."""

    def __init__(self, model: Any, device: torch.device) -> None:
        self.device = device
        self.precision = _fastest_precision(device)
        # One picture's patches fill a processor already, and alone it cannot depend on its batch.
        self.batch = 1 if device.type == "cpu" else ACCELERATOR_BATCH
        self.model = model.requires_grad_(False).to(device)
        self.model.encoder.to(self.precision)
        if self.precision == torch.bfloat16:
            from transformers import AttentionInterface

            AttentionInterface.register("wonted_head_by_head", _attend_head_by_head)
            self.model.set_attn_implementation("wonted_head_by_head")

    def tokens(self, pictures: Tensor, blocks: Collection[int]) -> dict[int, Tensor]:
        """Class and patch tokens after each of `blocks`, for bytes [n, height, width, 3]."""
        layers = self.model.encoder.layer
        registers = getattr(self.model.config, "num_register_tokens", 0)
        colours = (pictures.to(self.device) - MEAN.to(self.device)) / SPREAD.to(self.device)
        hidden = self.model.embeddings(colours.permute(0, 3, 1, 2)).to(self.precision)
        tokens, done = {}, 0
        for block in sorted(blocks):
            depth = block * len(layers) // BLOCKS
            for layer in layers[done:depth]:
                hidden = layer(hidden)
            done = depth
            kept = torch.cat([hidden[:, :1], hidden[:, 1 + registers :]], dim=1)
            tokens[block] = self.model.layernorm(kept.float())
        return tokens


@cache
def load_network(backbone: str, device: str) -> Network:
    """The backbone from a folder, from the cache of downloads, or else from the hub."""
    return Network(_pretrained(backbone), scoring_device(device))


def _pretrained(backbone: str) -> Any:
    with needs_extra("torch", "Checking images"):
        from transformers import AutoConfig, AutoModel
        from transformers.utils import logging

    logging.disable_progress_bar()
    folder = Path(backbone).expanduser()
    try:
        files = str(folder) if folder.is_dir() else _downloaded(backbone)
        config = AutoConfig.from_pretrained(files, trust_remote_code=False)
        if config.model_type not in ARCHITECTURES or config.patch_size != PATCH:
            raise ValueError(f"it is a {config.model_type} model, not DINOv2")
        model, loading = AutoModel.from_pretrained(
            files, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
        if loading["missing_keys"]:  # transformers would make them up at random
            raise ValueError("some of its weights are missing")
        return model
    except (OSError, ValueError, SafetensorError) as error:
        raise WontedError(
            f'The backbone "{backbone}" could not be loaded: {str(error).splitlines()[0]}\n'
            f"Without a network, copy {' and '.join(FILES)} from the model's page on"
            " huggingface.co into a folder, and teach with --backbone FOLDER."
        ) from error


def _downloaded(name: str) -> str:
    """The folder of a hub model. Once cached, it never waits for the network, and never changes."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = []
    for file in FILES:
        cached = try_to_load_from_cache(name, file)
        paths.append(cached if isinstance(cached, str) else hf_hub_download(name, file))
    return str(Path(paths[0]).parent)


def _attend_head_by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """Attention over [n, heads, tokens, width], giving [n, tokens, heads, width].

    PyTorch's fused kernel gains nothing from bfloat16 on AMD processors. Plain products do, and
    one head's weights stay in the cache: together 2.5 times as fast.
    """
    heads = zip(*(part.flatten(0, 1) for part in (query * scaling, key, value)), strict=True)
    mixed = torch.stack([(q @ k.T).softmax(dim=-1) @ v for q, k, v in heads])
    return mixed.view(query.shape).transpose(1, 2), None


def _fastest_precision(device: torch.device) -> torch.dtype:
    if device.type != "cpu":
        return torch.float16
    # Without these instructions bfloat16 is emulated, which is slower than float32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
