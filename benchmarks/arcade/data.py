"""The training, validation and test tasks of each data set."""

from dataclasses import dataclass, replace
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from wonted.methods.arcade import Classes, Source
from wonted.methods.arcade.series_tasks import Machines, generate_channels

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Splits:
    training: Source
    validation: Source
    test: Source


@cache
def load(name: str, data: Path) -> Splits:
    match name:
        case "omniglot":
            archive = np.load(data / "images" / "omniglot.npz")
            pictures, split = archive["images"][..., None], archive["split"]
            training, validation, test = (Classes(pictures[split == part]) for part in SPLITS)
            return Splits(replace(training, turn=True, shift=2), validation, test)
        case "cifar":
            training, validation, test = (Classes(cifar(data, part)) for part in SPLITS)
            mirrored = np.concatenate([training.examples, np.flip(training.examples, 3)], axis=1)
            return Splits(Classes(mirrored, shift=3), validation, test)
        case _:
            return machines()


def machines() -> Splits:
    """Generated machines. Each split has a seed of its own."""
    counts = (4000, 400, 1000)
    return Splits(*(Machines(generate_channels(n, seed)) for seed, n in enumerate(counts)))


def cifar(data: Path, split: str) -> np.ndarray:
    table = pd.read_parquet(data / "images" / "cifar_fs.parquet")
    sheets = (Image.open(BytesIO(webp)) for webp in table["webp"][table["split"] == split])
    return np.stack([np.array(sheet.convert("RGB")).reshape(-1, 32, 32, 3) for sheet in sheets])
