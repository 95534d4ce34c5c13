"""Judging photos against one task, or each against the task that it looks like."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wonted.errors import WontedError
from wonted.images.likeness import signature, whole_embedder
from wonted.images.result import ImageResult, Verdict, unreadable
from wonted.images.sight import Passes, Sight
from wonted.images.task import ImageTask
from wonted.images.view import View
from wonted.methods import build_method
from wonted.methods.embedding import Embedder
from wonted.reading.image_sources import list_images
from wonted.tasks.protocol import Shelf

# Variants of one product can be too alike to tell apart as a whole. Before a photo alarms, it is
# compared patch by patch with this many more tasks, if they are nearly as close as the closest.
MOST_RIVALS = 2
NEARLY_AS_CLOSE = 2.0
# A photo is of no taught product when it is this far from every taught photo, in cosine distance,
# and this share of it is over the closest task's threshold.
STRANGER_DISTANCE = 0.5
STRANGER_SHARE = 0.25


def check(source: Any, name: str | None, shelf: Shelf, selection: Mapping[str, Any]) -> ImageResult:
    images = list_images(source)
    if not images:
        raise WontedError("There are no images to check. Give files, folders or arrays.")
    judge = Router(shelf) if name is None else shelf.task(name)
    return ImageResult.of(judge.check(images))


class Router:
    """Sends each photo to its task. Only the tasks that get a photo are loaded."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._settings = shelf, shelf.settings()
        if not self._settings:
            raise WontedError(
                "No task here holds images. Teach one with learn, or name another store."
                " To find the odd ones with nothing taught, use scan."
            )
        embedders = {
            name: build_method(settings.method, "images", settings.options).embedder
            for name, settings in self._settings.items()
        }
        self._groups: dict[Embedder, list[str]] = defaultdict(list)
        for name, embedder in embedders.items():
            self._groups[whole_embedder(embedder)].append(name)
        self._passes = Passes([*embedders.values(), *self._groups])
        self._signatures = {name: shelf.calibration(name)["signatures"] for name in embedders}

    def check(self, images: Sequence[Any]) -> list[Verdict]:
        """A verdict on each of `list_images`."""
        embedder, view, only = next(iter(self._groups)), View(), None
        if len(self._settings) == 1:
            [only] = self._settings
            embedder, view = self._task(only).embedder, self._task(only).view
        sights = zip(images, self._passes.sights(images, embedder, view), strict=True)
        return [
            self._judge(sight) if isinstance(sight, Sight) else unreadable(image, only, sight)
            for image, sight in sights
        ]

    def _judge(self, sight: Sight) -> Verdict:
        names = self._settings if len(self._settings) == 1 else self._distances(sight)
        closest = next(iter(names))
        verdict = self._task(closest).judge(sight, self._passes)
        if verdict.score < 1:
            return verdict

        distances = self._distances(sight)
        assert verdict.heat is not None
        if distances[closest] > STRANGER_DISTANCE and verdict.heat.hot_share > STRANGER_SHARE:
            cause = f'It shows no product that was taught. The closest task is "{closest}".'
            return replace(verdict, task=None, cause=cause)
        rivals = [
            self._task(name).judge(sight, self._passes)
            for name in list(distances)[1 : 1 + MOST_RIVALS]
            if distances[name] <= NEARLY_AS_CLOSE * distances[closest]
            and self._comparable(name, closest)
        ]
        return min([verdict, *rivals], key=self._misfit)

    def _distances(self, sight: Sight) -> dict[str, float]:
        """From the photo as a whole to the nearest taught photo of each task, closest first."""
        distances: dict[str, float] = {}
        for embedder, names in self._groups.items():
            [whole] = self._passes.tiles(sight, embedder, View())
            own = signature(whole)
            distances |= {name: 1 - float((self._signatures[name] @ own).max()) for name in names}
        return dict(sorted(distances.items(), key=lambda item: item[1]))

    def _comparable(self, one: str, other: str) -> bool:
        """Whether two tasks' raw scores are on one scale."""
        first, second = (replace(self._settings[name], threshold=1) for name in (one, other))
        return first == second

    def _misfit(self, verdict: Verdict) -> float:
        """The mean raw score. A defect must not pass under the task with the laxest threshold."""
        assert verdict.heat is not None
        assert verdict.task is not None
        return float(np.mean(verdict.heat.cells)) * self._task(verdict.task).threshold

    def _task(self, name: str) -> ImageTask:
        return self._shelf.task(name)
