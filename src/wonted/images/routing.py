"""Judging photos against one task, or each against the task that it looks like."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wonted.errors import WontedError
from wonted.images.exemplars import signature
from wonted.images.result import ImageResult, Verdict
from wonted.images.statistics import EmbeddedImage
from wonted.images.task import PhotoTask
from wonted.images.view import View
from wonted.methods import build_method
from wonted.methods.embedding import Embedder
from wonted.progress import track
from wonted.reading.image_sources import list_images
from wonted.reading.images import UnreadableError, map_ahead
from wonted.tasks.kinds import TaskCache

# Variants of one product can be too alike to tell apart as a whole. Before a photo alarms, it is
# compared patch by patch with this many more tasks, if they are nearly as close as the closest.
RUNNERS_UP = 2
NEARLY_AS_CLOSE = 2.0
# A photo is of no taught product when it is this far from every taught photo, in cosine distance,
# and this many times as far as those are from each other; and when this share of it is over the
# closest task's threshold.
UNKNOWN_DISTANCE, UNKNOWN_TIMES = 0.1, 3
UNKNOWN_SHARE = 0.25


def check(
    source: Any, name: str | None, cache: TaskCache, selection: Mapping[str, Any]
) -> ImageResult:
    images = list_images(source)
    if not images:
        raise WontedError("There are no images to check. Give files, folders or arrays.")
    if name is None:
        verdicts = Router(cache).check(images)
    else:
        verdicts = list(map_images(images, cache.task(name).score, name))
    used = dict.fromkeys(verdict.task for verdict in verdicts if verdict.task)
    return ImageResult.of(
        verdicts, [note for task in used for note in cache.task(task).model.notes]
    )


def map_images[T](
    images: Sequence[Any], work: Callable[[EmbeddedImage], T], task: str | None
) -> Iterator[T | Verdict]:
    """`work` on each image in turn. One that cannot be read gives a verdict that says so."""

    def attempt(image: Any) -> T | Verdict:
        try:
            return work(EmbeddedImage(image))
        except UnreadableError as error:
            return Verdict(image, task, cause=f"Not judged: {error}.")

    return map_ahead(attempt, track(images, "Checking"))


class Router:
    """Sends each photo to its task. Only the tasks that get a photo are loaded."""

    def __init__(self, cache: TaskCache) -> None:
        self._cache, self._settings = cache, cache.settings()
        if not self._settings:
            raise WontedError(
                "No task here holds images. Teach one with learn, or name another store."
                " To find the odd ones with nothing taught, use scan."
            )
        self._groups: dict[Embedder, list[str]] = defaultdict(list)
        for name, settings in self._settings.items():
            self._groups[build_method(settings.method, "images", settings.options).embedder].append(
                name
            )
        self._signatures = {name: cache.calibration(name)["signatures"] for name in self._settings}

    def check(self, images: Sequence[Any]) -> list[Verdict]:
        """A verdict on each of `list_images`. Tasks are loaded in this thread alone."""
        if len(self._settings) == 1:
            [only] = self._settings
            task: PhotoTask = self._cache.task(only)
            return list(
                map_images(
                    images, lambda image: self._unless_unknown(task.score(image), image), only
                )
            )
        measured = map_images(images, lambda image: (image, self._distances(image)), None)
        return [one if isinstance(one, Verdict) else self._judge(*one) for one in measured]

    def _judge(self, image: EmbeddedImage, distances: dict[str, float]) -> Verdict:
        closest, *others = distances
        verdict = self._unless_unknown(self._cache.task(closest).score(image), image)
        if verdict.score < 1 or verdict.task is None:
            return verdict
        rivals = [
            self._cache.task(name).score(image)
            for name in others[:RUNNERS_UP]
            if distances[name] <= NEARLY_AS_CLOSE * distances[closest]
            and self._comparable(name, closest)
        ]
        # Not by score: a defect must not pass under the task with the laxest threshold.
        return min([verdict, *rivals], key=lambda one: one.mean_distance)

    def _unless_unknown(self, verdict: Verdict, image: EmbeddedImage) -> Verdict:
        """The closest task's verdict, with no task if the photo is of another product."""
        assert verdict.heat is not None
        if verdict.score < 1 or verdict.heat.hot_share <= UNKNOWN_SHARE:
            return verdict
        closest, distance = next(iter(self._distances(image).items()))
        apart = 1 - self._signatures[closest] @ self._signatures[closest].T
        usual = np.median(np.sort(apart)[:, :2].max(axis=1))  # from each to its nearest other
        if distance <= max(UNKNOWN_DISTANCE, UNKNOWN_TIMES * usual):
            return verdict
        cause = f'It shows no product that was taught. The closest task is "{verdict.task}".'
        return replace(verdict, task=None, cause=cause)

    def _distances(self, image: EmbeddedImage) -> dict[str, float]:
        """From the photo as a whole to the nearest taught photo of each task, closest first."""
        distances: dict[str, float] = {}
        for embedder, names in self._groups.items():
            whole = embedder.fitted(image.photo(View().enough_pixels(embedder)).picture)
            own = signature(image.embedding(embedder, whole))
            distances |= {
                name: 1 - float((self._signatures[name] * own).sum(axis=1).max()) for name in names
            }
        return dict(sorted(distances.items(), key=lambda item: item[1]))

    def _comparable(self, one: str, other: str) -> bool:
        """Whether two tasks' raw scores are on one scale."""
        first, second = (replace(self._settings[name], threshold=1) for name in (one, other))
        return first == second
