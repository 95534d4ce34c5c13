"""A task that is ready to judge photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wonted.arrays import Arrays, Floats
from wonted.images.heat import Heat
from wonted.images.likeness import Exemplar, recall
from wonted.images.result import Verdict, unreadable
from wonted.images.sight import Passes, Sight
from wonted.images.view import View
from wonted.methods.embedding import Embedder
from wonted.methods.image_protocol import ImageMethod, ImageScorer
from wonted.store.records import Material, Role, Settings
from wonted.tasks.protocol import Judgement


@dataclass(frozen=True, eq=False)
class ImageTask:
    name: str | None
    view: View
    embedder: Embedder
    scorer: ImageScorer
    threshold: float
    """The raw score that becomes 1."""
    exemplars: Sequence[Exemplar]

    def check(self, images: Sequence[Any]) -> list[Verdict]:
        """A verdict on each of `list_images`."""
        passes = Passes([self.embedder])
        sights = zip(images, passes.sights(images, self.embedder, self.view), strict=True)
        return [
            self.judge(sight, passes)
            if isinstance(sight, Sight)
            else unreadable(image, self.name, sight)
            for image, sight in sights
        ]

    def judge(self, sight: Sight, passes: Passes) -> Verdict:
        tiles = passes.tiles(sight, self.embedder, self.view)
        grid = self.view.join([self.scorer(tile) for tile in tiles])
        return self.verdict(sight.image, sight.size, grid)

    def judge_lesson(self, lesson: Material, role: Role | None) -> Judgement:
        return Judgement("baseline")

    def judge_fault(self, fault: Material) -> Arrays:
        return {}

    def knowing(self, corrections: Any, faults: Any) -> "ImageTask":
        return self

    def peak(self, fault: Material) -> float:
        raise NotImplementedError

    def verdict(self, image: Any, size: tuple[int, int], raw_scores: Floats) -> Verdict:
        heat = Heat(raw_scores / self.threshold, size)
        return Verdict(image, self.name, self.view.score(heat.cells), heat, self.exemplars)


def load(
    name: str, settings: Settings, method: ImageMethod, state: Arrays, calibration: Arrays
) -> ImageTask:
    threshold = calibration["threshold"].item() * settings.threshold
    view, scorer = View(**settings.reading), method.scorer(state)
    return ImageTask(name, view, method.embedder, scorer, threshold, recall(calibration))
