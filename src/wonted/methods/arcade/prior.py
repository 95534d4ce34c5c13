"""A prior: a learner's design and its meta-trained weights, in one safetensors file."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from wonted.errors import WontedError
from wonted.methods.arcade.backbones import Convolutions, DualAttention, FourBlocks, WindowBackbone
from wonted.methods.arcade.learner import GradientLearner, Learner, Scoring
from wonted.methods.arcade.wide import CODE, WideLearner

Backbone = Literal["attention", "convolution", "blocks", "dinov2", "patches"]
Variant = Literal["wide", "H", "M"]

SERIES_BACKBONES = ("attention", "convolution")
METADATA_KEY = "wonted.arcade.1"
# An expert grows with the square of this: 4,096 features make it 35 MB.
LARGEST_SIZE = 4096
# The wide head's random features and experts, for a state of 8 to 13 MB. DINOv2's own features
# leave little for random ones to add, and a class of small pictures needs few.
HEADS = {
    "attention": (256, 16),
    "convolution": (256, 16),
    "blocks": (256, 64),
    "dinov2": (128, 16),
    "patches": (128, 16),
}


@dataclass(frozen=True)
class Design:
    """A learner's architecture."""

    backbone: Backbone
    """For windows, `attention` or `convolution`. For pictures, the paper's `blocks`, or frozen
    DINOv2: its class token with `dinov2`, and each of its patches with `patches`."""
    shape: tuple[int, ...]
    """One example's shape: (rows,), (height, width, colours), or (width,) of a token."""
    variant: Variant = "wide"
    protocol: Scoring = "alone"
    filters: int = 64
    """Filters in each of the four blocks."""
    width: int = 1024
    """Random features of the wide head."""
    rate: float = 0.01
    """Where the learning rates of H and M start."""
    experts: int = 1
    """Precision matrices in the wide head."""

    def __post_init__(self) -> None:
        for name, kind in ("backbone", Backbone), ("variant", Variant), ("protocol", Scoring):
            if getattr(self, name) not in get_args(kind):
                raise WontedError(
                    f'There is no {name} "{getattr(self, name)}".'
                    f" Choose from: {', '.join(get_args(kind))}."
                )
        if self.variant == "wide" and self.protocol != "alone":
            raise WontedError("The wide head scores examples alone. Choose variant H or M.")
        if self.backbone in SERIES_BACKBONES and (self.shape[0] % 8 or self.shape[0] < 16):
            raise WontedError(f"A window's rows must be 16, 24, 32, ..., not {self.shape[0]}.")
        if not all(0 < size <= LARGEST_SIZE for size in (*self.shape, self.filters, self.width)):
            raise WontedError(f"A network's sizes must lie between 1 and {LARGEST_SIZE}: {self}.")
        if not 0 < self.experts <= (most := LARGEST_SIZE**2 // max(self.width, 256) ** 2):
            raise WontedError(f"A head of this width has room for 1 to {most} experts: {self}.")

    def build(self, seed: int = 0, bfloat16: bool = False) -> Learner:
        """An untrained learner. `bfloat16` speeds the four blocks where the processor has it."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            backbone, features = self._backbone(bfloat16)
            if self.variant != "wide":
                whole = self.variant == "M"
                return GradientLearner(
                    backbone, features, whole=whole, protocol=self.protocol, rate=self.rate
                )
            return WideLearner(
                backbone,
                features,
                width=self.width,
                code=None if self.backbone in ("dinov2", "patches") else CODE,
                unit=self.backbone not in SERIES_BACKBONES,
                experts=self.experts,
            )

    def _backbone(self, bfloat16: bool) -> tuple[nn.Module, int]:
        if self.backbone == "blocks":
            blocks = FourBlocks(self.shape, self.filters, bfloat16)
            return blocks, blocks.features
        if self.backbone in SERIES_BACKBONES:
            reader = DualAttention(*self.shape) if self.backbone == "attention" else Convolutions()
            return WindowBackbone(reader), WindowBackbone.features
        return nn.Identity(), self.shape[0]


def default_design(
    backbone: Backbone,
    shape: tuple[int, ...],
    variant: Variant = "wide",
    protocol: Scoring = "alone",
) -> Design:
    """A design whose head suits the backbone. H and M have one head, as in the paper."""
    design = Design(backbone, shape, variant, protocol)
    width, experts = HEADS[backbone]
    return replace(design, width=width, experts=experts) if variant == "wide" else design


@dataclass(frozen=True)
class Prior:
    """A meta-trained learner, before any task."""

    design: Design
    learner: Learner
    training: Mapping[str, Any]
    """How it was made, and its validation accuracy."""
    cpu_seconds: float = 0.0
    """Training time. It is not saved, so that the same seed gives the same file."""

    def to_bytes(self) -> bytes:
        weights = {name: w.cpu().contiguous() for name, w in self.learner.state_dict().items()}
        settings = {"design": asdict(self.design), "training": self.training}
        return save(weights, {METADATA_KEY: json.dumps(settings)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Prior:
        """Read a prior. It holds numbers and JSON, so reading one runs no code from it."""
        try:
            weights = load(content)
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            settings = json.loads(header["__metadata__"][METADATA_KEY])
            design = Design(**settings["design"] | {"shape": tuple(settings["design"]["shape"])})
            learner = design.build()
            learner.load_state_dict(weights)
            if not all(weight.isfinite().all() for weight in weights.values()):
                raise ValueError("weights that are not finite")
            return cls(design, learner.eval(), settings["training"])
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise WontedError(
                "The prior is damaged, or is not one of ARCADe's."
                " Give a file that `wonted meta-train` wrote."
            ) from error
