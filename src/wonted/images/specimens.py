"""Good photos, made ready for a method to learn."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from wonted.arrays import Floats
from wonted.images.likeness import Exemplar, thumbnail
from wonted.images.view import View
from wonted.methods.embedding import Embedder
from wonted.methods.image_protocol import Tile
from wonted.methods.protocol import Lesson
from wonted.reading.images import Pixels


@dataclass(frozen=True, eq=False)
class Specimen:
    """One photo: its tiles for the method, and the whole of it for finding its task."""

    exemplar: Exemplar
    tiles: Sequence[Pixels]
    whole: Pixels
    digest: bytes
    """Equal for photos that a method cannot tell apart."""


def specimen(name: str, picture: Image.Image, view: View, embedder: Embedder) -> Specimen:
    tiles = view.cut(picture, embedder)
    whole = tiles[0] if view == View() else embedder.fitted(picture)
    digest = hashlib.sha256(np.stack(tiles).data).digest()
    return Specimen(Exemplar(name, thumbnail(picture)), tiles, whole, digest)


def distinct(specimens: Sequence[Specimen]) -> list[Specimen]:
    """The first of each set of copies. A copy would vouch for its twin when that is held out."""
    firsts: dict[bytes, Specimen] = {}
    for one in specimens:
        firsts.setdefault(one.digest, one)
    return list(firsts.values())


def as_lesson(task: str, specimens: Sequence[Specimen], first: bool) -> Lesson[Tile]:
    tiles = [Tile(tile, photo) for photo, one in enumerate(specimens) for tile in one.tiles]
    return Lesson(task, tiles, first)


def by_photo(grids: Sequence[Floats], view: View) -> list[Floats]:
    """One grid for each photo of a lesson, from one for each tile."""
    return [view.join(grids[at : at + view.count]) for at in range(0, len(grids), view.count)]
