"""Finding the backbone's weights, and running no more of it than is needed."""

from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from safetensors import SafetensorError

from wonted.arrays import Floats
from wonted.errors import WontedError, needs_extra
from wonted.methods.embedding.dinov2 import backbone_graph
from wonted.methods.embedding.runtime import runtime_device, session
from wonted.reading.images import Pixels

DEFAULT_BACKBONE = "facebook/dinov2-small"
# Pinned, so that a task scores the same on every machine and in every year.
REVISIONS = {DEFAULT_BACKBONE: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
FILES = ("config.json", "model.safetensors")
PATCH = 14
BLOCKS = 12
# Raise it when `backbone_graph` changes, so that the graphs on disk are built again.
GRAPH_VERSION = 1


class Network:
    """DINOv2 as far as some block, on one device."""

    def __init__(self, runner: Any) -> None:
        about = runner.get_modelmeta().custom_metadata_map
        self.checksum: str = about["checksum"]
        self._runner = runner
        self._side, self._registers = int(about["side"]), int(about["registers"])

    def tokens(self, picture: Pixels) -> list[Floats]:
        """The class and patch tokens [1 + patches, width] after each of its blocks.

        Pictures go through one at a time: rounding to bytes would tie each to its batch.
        """
        rows, columns = picture.shape[0] // PATCH, picture.shape[1] // PATCH
        patches = (
            picture.reshape(rows, PATCH, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        )
        inputs = {
            "patches": patches,
            "down": self._resampling(rows),
            "across": self._resampling(columns),
        }
        registers = np.s_[1 : 1 + self._registers]
        return [
            np.delete(tokens[0], registers, axis=0) for tokens in self._runner.run(None, inputs)
        ]

    def _resampling(self, length: int) -> Floats:
        """The bicubic weights [length, side] that resize the model's table of positions."""
        identity, size = np.eye(self._side, dtype=np.float32), (self._side, length)
        if self._registers:  # those models antialias
            return np.array(Image.fromarray(identity).resize(size, Image.Resampling.BICUBIC))
        return np.asarray(cv2.resize(identity, size, interpolation=cv2.INTER_CUBIC), np.float32)


@cache
def load_network(backbone: str, blocks: tuple[int, ...], device: str) -> Network:
    """The backbone from a folder, from the cache of downloads, or else from the hub."""
    device = runtime_device(device)
    int8 = device == "cpu"

    def build() -> bytes:
        return backbone_graph(_folder(backbone), PATCH, [b / BLOCKS for b in blocks], int8)

    try:
        return Network(session((GRAPH_VERSION, _identity(backbone), blocks, int8), build, device))
    except WontedError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise WontedError(
            f'The backbone "{backbone}" could not be loaded: {str(error).splitlines()[0]}\n'
            f"Without a network, copy {' and '.join(FILES)} from the model's page on"
            " huggingface.co into a folder, and teach with --backbone FOLDER."
        ) from error


def _identity(backbone: str) -> object:
    """A cache key that changes when the weights do, and needs no reading of them."""
    if backbone in REVISIONS:
        return REVISIONS[backbone]
    files = [(_folder(backbone) / file).resolve() for file in FILES]
    stats = ((file, file.stat()) for file in files if file.exists())
    return [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats]


def _folder(backbone: str) -> Path:
    """Where the model's files are. Once they are cached, it never waits for the network."""
    if backbone not in REVISIONS and (folder := Path(backbone).expanduser()).is_dir():
        return folder
    with needs_extra("photos", "Downloading the backbone"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(file: str, revision: str | None = REVISIONS.get(backbone)) -> str:
        cached = try_to_load_from_cache(backbone, file, revision=revision)
        return (
            cached
            if isinstance(cached, str)
            else hf_hub_download(backbone, file, revision=revision)
        )

    try:
        [folder] = {Path(fetch(file)).parent for file in FILES}
    except Exception as error:  # the hub passes on its HTTP client's errors, such as a proxy's
        raise OSError(str(error) or type(error).__name__) from error
    return folder
