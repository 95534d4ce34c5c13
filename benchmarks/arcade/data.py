"""The training, validation and test tasks of each data set."""

from dataclasses import dataclass, replace
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from wonted.methods.arcade import Classes, Source
from wonted.methods.arcade.images import BLOCK, embedder_for
from wonted.methods.arcade.machines import Machines, generate_channels
from wonted.progress import track

SPLITS = ("train", "val", "test")
# The head over DINOv2 has few weights to learn, so a part of each training class is enough.
EMBEDDED = {"train": 30, "val": 30, "test": 300}


@dataclass(frozen=True)
class Splits:
    training: Source
    validation: Source
    test: Source


@cache
def load(name: str, data: Path, runs: Path) -> Splits:
    match name:
        case "omniglot":
            archive = np.load(data / "images" / "omniglot.npz")
            pictures, split = archive["images"][..., None], archive["split"]
            training, validation, test = (Classes(pictures[split == part]) for part in SPLITS)
            return Splits(replace(training, turn=True, shift=2), validation, test)
        case "omniglot-plain":
            splits = load("omniglot", data, runs)
            return replace(splits, training=replace(splits.training, turn=False, shift=0))
        case "cifar":
            training, validation, test = (Classes(_cifar(data, part)) for part in SPLITS)
            mirrored = np.concatenate([training.examples, np.flip(training.examples, 3)], axis=1)
            return Splits(Classes(mirrored, shift=3), validation, test)
        case "cifar-dinov2":
            return Splits(*(Classes(_class_tokens(data, part, runs)) for part in SPLITS))
        case _:
            return machines()


def machines() -> Splits:
    """Generated machines. Each split has a seed of its own."""
    counts = (4000, 400, 1000)
    return Splits(*(Machines(generate_channels(n, seed)) for seed, n in enumerate(counts)))


def _cifar(data: Path, split: str) -> np.ndarray:
    table = pd.read_parquet(data / "images" / "cifar_fs.parquet")
    sheets = (Image.open(BytesIO(webp)) for webp in table["webp"][table["split"] == split])
    return np.stack([np.array(sheet.convert("RGB")).reshape(-1, 32, 32, 3) for sheet in sheets])


def _class_tokens(data: Path, split: str, runs: Path) -> np.ndarray:
    cached = runs / f"cifar-dinov2-{split}.npy"
    if not cached.exists():
        embedder, tokens = embedder_for("dinov2"), []
        for pictures in track(_cifar(data, split)[:, : EMBEDDED[split]], f"Embedding {split}"):
            fitted = [embedder.fitted(Image.fromarray(picture)) for picture in pictures]
            tokens.append([e.class_token(BLOCK["dinov2"]).cpu().numpy() for e in embedder(fitted)])
        np.save(cached, np.array(tokens))
    return np.load(cached)
