"""With nothing taught: which photos stand out from the rest?"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wonted.errors import WontedError
from wonted.images import calibration
from wonted.images.baseline import Baseline, GoodPhoto, distinct
from wonted.images.exemplars import MOST_EXEMPLARS
from wonted.images.lessons import MOST_TAUGHT_TILES
from wonted.images.model import Model
from wonted.images.result import ImageResult
from wonted.images.routing import map_images
from wonted.images.statistics import SURFACE, Surface, peaks
from wonted.images.view import READING_OPTIONS, parse_view
from wonted.methods import DEFAULT_METHOD, build_method
from wonted.methods.image_protocol import evenly
from wonted.methods.protocol import Lesson
from wonted.reading.image_sources import list_images, name_of
from wonted.reading.images import Photo, read_ahead

# Photos are compared with this many of them, so that time grows no faster than their number.
SAMPLE = 64


def scan(source: Any, options: Mapping[str, Any]) -> ImageResult:
    """Each photo of a sample is judged by the others, and the rest by the whole sample."""
    own = {key: value for key, value in options.items() if key not in {"method", *READING_OPTIONS}}
    method = build_method(options.get("method", DEFAULT_METHOD), "images", own)
    images, view, embedder = list_images(source), parse_view(options), method.embedder
    positions = evenly(range(len(images)), min(SAMPLE, MOST_TAUGHT_TILES // view.count))
    read = read_ahead((images[position] for position in positions), view.enough_pixels(embedder))
    sample = {
        at: (GoodPhoto(name_of(images[at], at), np.asarray(photo.picture)), photo.size)
        for at, photo in zip(positions, read, strict=True)
        if isinstance(photo, Photo)
    }
    photos = distinct(photo for photo, _ in sample.values())
    if len(photos) < calibration.FEWEST_TO_COMPARE:
        raise WontedError(
            f"A scan compares photos with each other, and needs {calibration.FEWEST_TO_COMPARE}"
            f" different ones that can be read, not {len(photos)}."
            " Give more, or teach a good one with learn."
        )

    baseline = Baseline.of(photos, view, next(iter(sample.values()))[0].pixels, retaking=False)
    learned = method.learn([Lesson("", baseline.tiles(embedder))])
    held_out = [statistics for [statistics] in baseline.held_out(learned.held_out[""])]
    found = [peaks(statistics, baseline.view) for statistics in held_out]
    limits = calibration.scan_limits(found, learned.resolution)
    usual = sorted(range(len(photos)), key=lambda index: found[index][SURFACE])
    model = Model(
        None,
        baseline.view,
        embedder,
        baseline.camera,
        Surface(method.scorer(learned.state), limits[SURFACE]),
        baseline.criteria_among(limits),
        limits,
        [photos[index].exemplar for index in usual[: min(len(usual) // 2, MOST_EXEMPLARS)]],
        len(photos),
    )

    places = {photo.digest: index for index, photo in enumerate(photos)}
    verdicts = {}
    for at, (photo, size) in sample.items():
        index = places[photo.digest]
        if not np.isnan(found[index][SURFACE]):
            [frame] = baseline.frames[index]
            verdicts[at] = model.judge(images[at], size, frame, held_out[index]).verdict
    rest = [at for at in range(len(images)) if at not in verdicts]
    verdicts |= zip(
        rest,
        map_images([images[at] for at in rest], lambda image: model.score(image).verdict, None),
        strict=True,
    )
    return ImageResult.of([verdicts[at] for at in range(len(images))])
