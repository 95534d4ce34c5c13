"""What a task's photos look like as a whole: to send a new photo to it, and to show beside one."""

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
SKETCH = (24, 24)


@dataclass(frozen=True, eq=False)
class Exemplar:
    """One taught photo."""

    name: str
    thumbnail: bytes
    """A JPEG."""

    @cached_property
    def sketch(self) -> Floats:
        return _sketch(read_photo(self.thumbnail).picture)


def thumbnail(picture: Image.Image) -> bytes:
    return encode(shrunk(picture, THUMBNAIL_PIXELS), "JPEG", quality=80)


def signatures(pictures: Sequence[Image.Image], embedder: Embedder) -> Floats:
    return np.stack(list(map(signature, embedder([embedder.fitted(one) for one in pictures]))))


def signature(whole: Embedding) -> Floats:
    """A unit vector for an unmasked, uncut photo: what it shows, and what that is made of."""
    block = max(whole.tokens)
    parts = np.stack([whole.class_token(block), whole.patches(block).mean(axis=(0, 1))])
    return (parts / np.linalg.norm(parts, axis=1, keepdims=True)).ravel() / len(parts) ** 0.5


def remember(exemplars: Sequence[Exemplar], signatures: Floats) -> Arrays:
    """Arrays for the store."""
    names = json.dumps([exemplar.name for exemplar in exemplars]).encode()
    files = {"names": names} | {f"thumbnail/{i}": e.thumbnail for i, e in enumerate(exemplars)}
    arrays = {name: np.frombuffer(file, np.uint8) for name, file in files.items()}
    return {"signatures": signatures, **arrays}


def recall(arrays: Arrays) -> list[Exemplar]:
    """The exemplars that `remember` was given."""
    names = json.loads(arrays["names"].tobytes())
    return [Exemplar(name, arrays[f"thumbnail/{i}"].tobytes()) for i, name in enumerate(names)]


def most_alike(exemplars: Sequence[Exemplar], picture: Image.Image) -> Exemplar:
    """The one that a person can best compare with `picture`: nearest in pose, colour and light."""
    sketch = _sketch(picture)
    return min(exemplars, key=lambda exemplar: np.abs(exemplar.sketch - sketch).sum())


def _sketch(picture: Image.Image) -> Floats:
    return np.asarray(picture.resize(SKETCH), np.float32)
