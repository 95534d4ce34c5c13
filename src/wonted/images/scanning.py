"""With nothing taught: which photos stand out from the rest?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wonted.errors import WontedError
from wonted.images import calibration
from wonted.images.lessons import MOST_TAUGHT_TILES
from wonted.images.likeness import MOST_EXEMPLARS
from wonted.images.result import ImageResult, Verdict
from wonted.images.specimens import as_lesson, by_photo, distinct, specimen
from wonted.images.task import ImageTask
from wonted.images.view import READING_OPTIONS, View, parse_view
from wonted.methods import DEFAULT_METHOD, build_method
from wonted.methods.image_protocol import ImageMethod, evenly
from wonted.reading.image_sources import list_images, name_of
from wonted.reading.images import Photo, read_ahead

# Photos are compared with this many of them, so that time grows no faster than their number.
SAMPLE = 64
# In spreads. Lower than for a lesson: here the user is asking for the odd ones.
STANDS_OUT_AT = 2.5


def scan(source: Any, options: Mapping[str, Any]) -> ImageResult:
    own = {key: value for key, value in options.items() if key not in {"method", *READING_OPTIONS}}
    method = build_method(options.get("method", DEFAULT_METHOD), "images", own)
    images, view = list_images(source), parse_view(options)
    task, raw = _learn_sample(images, method, view)
    rest = [position for position in range(len(images)) if position not in raw]
    raw |= zip(rest, task.check([images[position] for position in rest]), strict=True)

    scores = np.array([verdict.score for verdict in raw.values() if verdict.heat])
    task = replace(task, threshold=calibration.outlier_limit(scores, STANDS_OUT_AT))
    verdicts = [raw[position] for position in range(len(images))]
    return ImageResult.of(
        [task.verdict(v.image, v.heat.size, v.heat.cells) if v.heat else v for v in verdicts]
    )


def _learn_sample(
    images: list[Any], method: ImageMethod, view: View
) -> tuple[ImageTask, dict[int, Verdict]]:
    """A task that gives raw scores, and its verdict on each photo that it could hold out."""
    embedder = method.embedder
    positions = evenly(range(len(images)), min(SAMPLE, MOST_TAUGHT_TILES // view.count))
    photos = read_ahead((images[position] for position in positions), view.enough_pixels(embedder))
    sample = {
        at: (specimen(name_of(images[at], at), photo.picture, view, embedder), photo.size)
        for at, photo in zip(positions, photos, strict=True)
        if isinstance(photo, Photo)
    }
    specimens = distinct([one for one, _ in sample.values()])
    if len(specimens) < calibration.FEWEST_TO_COMPARE:
        raise WontedError(
            f"A scan compares photos with each other, and needs {calibration.FEWEST_TO_COMPARE}"
            f" different ones that can be read, not {len(specimens)}."
            " Give more, or teach a good one with learn."
        )

    learned = method.learn([as_lesson("", specimens, first=True)])
    grids = by_photo(learned.held_out[""], view)
    held_out = {one.digest: grid for one, grid in zip(specimens, grids, strict=True)}
    usual = sorted(specimens, key=lambda one: view.score(held_out[one.digest]))
    exemplars = [one.exemplar for one in usual[: min(len(usual) // 2, MOST_EXEMPLARS)]]
    task = ImageTask(None, view, embedder, method.scorer(learned.state), 1, exemplars)
    return task, {
        at: task.verdict(images[at], size, held_out[one.digest])
        for at, (one, size) in sample.items()
        if not np.isnan(held_out[one.digest]).any()
    }
