"""Decoding and embedding each photo once, however many tasks look at it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from wonted.images.view import View
from wonted.methods.embedding import Embedder, Embedding
from wonted.progress import track
from wonted.reading.images import Photo, UnreadableError, read_ahead, read_photo

# Enough to fill an accelerator, and little to hold in memory.
TILES_AT_ONCE = 16

Look = tuple[Embedder, View]


@dataclass(frozen=True, eq=False)
class Sight:
    """An image, with what has been made of it so far."""

    image: Any
    size: tuple[int, int]
    decoded: dict[int, Photo]
    """By the pixels asked for: a task's scores must not depend on what other tasks need."""
    embedded: dict[Look, list[Embedding]] = field(default_factory=dict)


class Passes:
    """Embedders that differ only in their blocks share one pass, which keeps the blocks of all."""

    def __init__(self, embedders: Iterable[Embedder]) -> None:
        self._blocks: dict[Embedder, set[int]] = defaultdict(set)
        for embedder in embedders:
            self._blocks[replace(embedder, blocks=())].update(embedder.blocks)

    def sights(
        self, images: Sequence[Any], embedder: Embedder, view: View
    ) -> Iterator[Sight | UnreadableError]:
        """Each image, embedded in this way already, or why it cannot be read."""
        pixels = view.enough_pixels(embedder)
        seen = (
            Sight(image, photo.size, {pixels: photo}) if isinstance(photo, Photo) else photo
            for image, photo in zip(
                track(images, "Checking"), read_ahead(images, pixels), strict=True
            )
        )
        while batch := list(islice(seen, max(1, TILES_AT_ONCE // view.count))):
            self._embed([sight for sight in batch if isinstance(sight, Sight)], embedder, view)
            yield from batch

    def tiles(self, sight: Sight, embedder: Embedder, view: View) -> list[Embedding]:
        """The embedding of each tile."""
        self._embed([sight], embedder, view)
        return sight.embedded[self._shared(embedder), view]

    def _embed(self, sights: Sequence[Sight], embedder: Embedder, view: View) -> None:
        shared, pixels = self._shared(embedder), view.enough_pixels(embedder)
        new = [sight for sight in sights if (shared, view) not in sight.embedded]
        for sight in new:
            if pixels not in sight.decoded:
                sight.decoded[pixels] = read_photo(sight.image, pixels)
        cut = (view.cut(sight.decoded[pixels].picture, shared) for sight in new)
        embeddings = shared([tile for tiles in cut for tile in tiles])
        for sight in new:
            sight.embedded[shared, view] = list(islice(embeddings, view.count))

    def _shared(self, embedder: Embedder) -> Embedder:
        return replace(embedder, blocks=tuple(sorted(self._blocks[replace(embedder, blocks=())])))
