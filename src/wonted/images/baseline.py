"""A task's good photos, and what can be learned from them without the method."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from PIL import Image

from wonted.arrays import Floats
from wonted.images import camera
from wonted.images.camera import Camera
from wonted.images.exemplars import Exemplar, thumbnail
from wonted.images.locating import learn_locator, miniature
from wonted.images.logical import CRITERIA, Criterion, Layout, Miniature
from wonted.images.statistics import SURFACE, Statistics, peaks
from wonted.images.view import Frame, View
from wonted.methods.embedding import Embedder
from wonted.methods.image_protocol import Tile
from wonted.reading.images import Pixels

# Retakes are made of this many photos, or of as many as have this many tiles, but at least two.
RETAKEN_PHOTOS, RETAKEN_TILES = 16, 40
LOCATING_PHOTOS = 32
# Two photos are too few to show how much good parts vary.
FEWEST_FOR_CRITERIA = 3
FOLDS = 10


@dataclass(frozen=True, eq=False)
class GoodPhoto:
    name: str
    pixels: Pixels

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.pixels.tobytes()).digest()

    @property
    def exemplar(self) -> Exemplar:
        return Exemplar(self.name, thumbnail(Image.fromarray(self.pixels)))


def distinct(photos: Iterable[GoodPhoto]) -> list[GoodPhoto]:
    """One of each set of copies, in an order that does not depend on the order of teaching.

    A held-out photo would otherwise be matched by its copy.
    """
    firsts: dict[bytes, GoodPhoto] = {}
    for photo in photos:
        firsts.setdefault(photo.digest, photo)
    return [firsts[digest] for digest in sorted(firsts)]


class Baseline:
    """Distinct photos. `frames` has a list for each: its own frame, then those of any retakes."""

    @classmethod
    def of(
        cls, photos: Sequence[GoodPhoto], view: View, masked: Pixels | None, retaking: bool = True
    ) -> Baseline:
        """With the part located, if that gives the photos a fixed layout.

        Things that are only roughly of one shape have no pose, and a crop would hide what lies
        around them.
        """
        if locator := learn_locator([miniature(one.pixels) for one in photos[:LOCATING_PHOTOS]]):
            located = cls(photos, view.with_locator(locator, masked), retaking)
            if len(photos) < FEWEST_FOR_CRITERIA or located.fixed_layout:
                return located
        return cls(photos, view, retaking)

    def __init__(self, photos: Sequence[GoodPhoto], view: View, retaking: bool) -> None:
        self.photos, self.view = photos, view
        retaken = retaking * max(2, min(RETAKEN_PHOTOS, RETAKEN_TILES // view.count))
        self.frames: list[list[Frame]] = []
        for index, photo in enumerate(photos):
            shots = [photo.pixels]
            if index < retaken:
                shots += camera.retakes(photo.pixels, int.from_bytes(photo.digest))
            self.frames.append([self.view.frame(shot) for shot in shots])

        shapes = [miniature(frames[0].pixels).shape[1::-1] for frames in self.frames]
        width, height = sorted(shapes)[len(shapes) // 2]
        visible = self.view.hidden((width, height)) == 0
        self.camera = Camera.learn([[f.pixels for f in frames] for frames in self.frames], visible)

    def tiles(self, embedder: Embedder) -> list[Tile]:
        """The method's examples. With only one photo, each retake is held out by itself."""
        lone = len(self.photos) == 1
        return [
            Tile(pixels, shot if lone else photo, retake=shot > 0, fixed_layout=self.fixed_layout)
            for photo, frames in enumerate(self.frames)
            for shot, frame in enumerate(frames)
            for pixels in self.view.cut(frame, embedder)
        ]

    @cached_property
    def criteria(self) -> list[Sequence[Criterion]]:
        """Each criterion that applies: without each fold in turn, and lastly with all."""
        if len(self.photos) < FEWEST_FOR_CRITERIA:
            return []
        folds = [
            [
                Miniature.of(frame, self.camera)
                for frames in self.frames[fold::FOLDS]
                for frame in frames
            ]
            for fold in range(min(FOLDS, len(self.photos)))
        ]
        return [learned for criterion in CRITERIA if (learned := criterion.learn(folds))]

    @property
    def fixed_layout(self) -> bool:
        return any(isinstance(every, Layout) for *_, every in self.criteria)

    def criteria_among(self, statistics: Collection[str]) -> list[Criterion]:
        """The criteria that give any of those statistics, learned from all the photos."""
        return [
            every for *_, every in self.criteria if any(name in statistics for name in every.limits)
        ]

    def held_out_peaks(self, grids: Sequence[Floats]) -> Sequence[Sequence[Mapping[str, float]]]:
        return [[peaks(shot, self.view) for shot in photo] for photo in self.held_out(grids)]

    def held_out(self, grids: Sequence[Floats]) -> Iterator[list[Statistics]]:
        """For each photo, its frames' held-out statistics. `grids` are the method's, by tile."""
        rest = iter(grids)
        for photo, frames in enumerate(self.frames):
            criteria = [versions[photo % FOLDS] for versions in self.criteria]
            yield [
                {SURFACE: self.view.join([next(rest) for _ in range(self.view.count)])}
                | Miniature.of(frame, self.camera).statistics(criteria)
                for frame in frames
            ]
