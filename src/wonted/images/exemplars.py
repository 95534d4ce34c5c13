"""Some taught photos, kept as signatures to route a new photo by and as thumbnails to show."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from wonted.arrays import Arrays, Floats
from wonted.methods.embedding import Embedder, Embedding
from wonted.reading.images import encode, read_photo, shrunk

MOST_EXEMPLARS = 32
THUMBNAIL_PIXELS = 320**2
COMPARED_SIZE = (24, 24)


@dataclass(frozen=True, eq=False)
class Exemplar:
    """One taught photo."""

    name: str
    thumbnail: bytes
    """A JPEG."""

    @cached_property
    def downsampled(self) -> Floats:
        return _downsampled(read_photo(self.thumbnail).picture)


def thumbnail(picture: Image.Image) -> bytes:
    return encode(shrunk(picture, THUMBNAIL_PIXELS), "JPEG", quality=80)


def signatures(pictures: Sequence[Image.Image], embedder: Embedder) -> Floats:
    return np.stack(list(map(signature, embedder([embedder.fitted(one) for one in pictures]))))


def signature(whole: Embedding) -> Floats:
    """A unit vector for a whole, unmasked photo: its class token and its mean patch token."""
    block = max(whole.tokens)
    parts = np.stack([whole.class_token(block), whole.patches(block).mean(axis=(0, 1))])
    return (parts / np.linalg.norm(parts, axis=1, keepdims=True)).ravel() / len(parts) ** 0.5


def to_arrays(exemplars: Sequence[Exemplar], signatures: Floats) -> Arrays:
    """The exemplars and their signatures, for the store."""
    names = json.dumps([exemplar.name for exemplar in exemplars]).encode()
    files = {"names": names} | {f"thumbnail/{i}": e.thumbnail for i, e in enumerate(exemplars)}
    arrays = {name: np.frombuffer(file, np.uint8) for name, file in files.items()}
    return {"signatures": signatures, **arrays}


def from_arrays(arrays: Arrays) -> list[Exemplar]:
    """The exemplars that `to_arrays` was given."""
    names = json.loads(arrays["names"].tobytes())
    return [Exemplar(name, arrays[f"thumbnail/{i}"].tobytes()) for i, name in enumerate(names)]


def most_alike(exemplars: Sequence[Exemplar], picture: Image.Image) -> Exemplar:
    """The one that a person can best compare with `picture`: nearest in pose, colour and light."""
    downsampled = _downsampled(picture)
    return min(exemplars, key=lambda exemplar: np.abs(exemplar.downsampled - downsampled).sum())


def _downsampled(picture: Image.Image) -> Floats:
    return np.asarray(picture.resize(COMPARED_SIZE), np.float32)
