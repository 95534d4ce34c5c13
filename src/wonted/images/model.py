"""A photo task's model: fitting, scoring, saving and loading it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from PIL import Image

from wonted.arrays import Arrays, Floats, nest, unnest
from wonted.images import calibration, exemplars
from wonted.images.baseline import Baseline, GoodPhoto, distinct
from wonted.images.camera import Camera
from wonted.images.exemplars import Exemplar
from wonted.images.heat import Heat
from wonted.images.lessons import masked_photo, taught_photos
from wonted.images.locating import Locator
from wonted.images.logical import CRITERIA, Criterion, Miniature
from wonted.images.reasons import Finding, describe, explain
from wonted.images.result import Verdict
from wonted.images.statistics import SURFACE, EmbeddedImage, Statistics, Surface, peaks
from wonted.images.view import Frame, View, stored_view
from wonted.methods.embedding import Embedder, Embedding
from wonted.methods.image_protocol import ImageMethod, Tile
from wonted.methods.protocol import Extending, Learned, Lesson
from wonted.store.records import Settings
from wonted.tasks.kinds import Fit, Taught

type Learning = Callable[[Sequence[Lesson[Tile]]], Learned[Floats]]
# A correction excuses whatever comes this close to an alarm, so that its next photo passes too.
NEAR_ALARM = 0.85


@dataclass(frozen=True, eq=False)
class Inspection:
    """A verdict, with all that led to it."""

    verdict: Verdict
    frame: Frame
    heats: Statistics
    """In units of their limits."""
    finding: Finding | None
    """None if the photo passes."""
    tiles: Sequence[Embedding] = ()


@dataclass(frozen=True, eq=False)
class Model:
    """What is needed to judge photos of one product."""

    name: str | None
    view: View
    embedder: Embedder
    camera: Camera
    surface: Surface
    criteria: Sequence[Criterion]
    limits: Mapping[str, float]
    """For each statistic that holds for the product, the raw value that scores 1."""
    exemplars: Sequence[Exemplar]
    photo_count: int
    notes: Sequence[str] = ()
    """Added to the result of each check."""

    def score(self, image: EmbeddedImage) -> Inspection:
        photo = image.photo(self.view.enough_pixels(self.embedder))
        frame = self.view.frame(np.asarray(photo.picture))
        tiles = [
            image.embedding(self.embedder, tile) for tile in self.view.cut(frame, self.embedder)
        ]
        grids = [self.surface(tile, NEAR_ALARM * self.limits[SURFACE]) for tile in tiles]
        raw = {SURFACE: self.view.join(grids)} | Miniature.of(frame, self.camera).statistics(
            self.criteria
        )
        return replace(self.judge(image.image, photo.size, frame, raw), tiles=tiles)

    def judge(self, image: Any, size: tuple[int, int], frame: Frame, raw: Statistics) -> Inspection:
        """From raw statistics to a verdict."""
        heats = {name: raw[name] / limit for name, limit in self.limits.items()}
        score = max(peaks(heats, self.view).values())
        finding = explain(heats, frame, self.camera, self.criteria) if score >= 1 else None
        heat, reason = Heat.of(heats, frame, self.view, size), finding.reason if finding else None
        mean_distance = float(raw[SURFACE].mean())
        verdict = Verdict(image, self.name, score, heat, self.exemplars, reason, mean_distance)
        return Inspection(verdict, frame, heats, finding)


def fit(method: ImageMethod, group: Sequence[Taught], state: Arrays | None = None) -> Fit:
    """Learn some tasks or, where the method can be extended, add them to its `state`."""
    if not isinstance(method, Extending):
        return _fit_together(method, method.learn, group)
    whole = Fit(state or {}, {})
    for task in group:
        one = _fit_together(method, partial(method.extend, whole.state), [task])
        whole = Fit(one.state, whole.calibrations | one.calibrations, whole.notes | one.notes)
    return whole


def save(baseline: Baseline, limits: Mapping[str, float], embedder: Embedder) -> Arrays:
    """All that a task needs but the method's state, which it may share."""
    shown = baseline.photos[: exemplars.MOST_EXEMPLARS]
    signatures = exemplars.signatures([Image.fromarray(one.pixels) for one in shown], embedder)
    arrays = exemplars.to_arrays([photo.exemplar for photo in shown], signatures)
    arrays |= nest("limit", {name: np.array([limit]) for name, limit in limits.items()})
    for part in (baseline.camera, baseline.view.locator, *baseline.criteria_among(limits)):
        if part is not None:
            arrays |= nest(type(part).__name__, vars(part))
    if baseline.view.mask:
        arrays["mask"] = np.frombuffer(baseline.view.mask, np.uint8)
    return arrays | {"photo count": np.array([len(baseline.photos)])}


def load(name: str, settings: Settings, method: ImageMethod, state: Arrays, saved: Arrays) -> Model:
    def part(kind: type) -> Any:
        arrays = unnest(kind.__name__, saved)
        return kind(**arrays) if arrays else None

    mask = saved["mask"].tobytes() if "mask" in saved else None
    limits = {key: limit.item() for key, limit in unnest("limit", saved).items()}
    new_weights = (
        f'The weights in {method.embedder.backbone} have changed since task "{name}" was last'
        " taught, so it was learned again from its photos. Scores may differ from earlier ones."
    )
    return Model(
        name,
        View(settings.reading["tiles"], mask, part(Locator)),
        method.embedder,
        part(Camera),
        Surface(method.scorer(state), limits[SURFACE]),
        list(filter(None, map(part, CRITERIA))),
        {key: limit * settings.threshold for key, limit in limits.items()},
        exemplars.from_arrays(saved),
        saved["photo count"].item(),
        [new_weights] if saved["new weights"].item() else [],
    )


def _fit_together(method: ImageMethod, learn: Learning, group: Sequence[Taught]) -> Fit:
    """Learn, and once more if that shows photos that must be left out."""
    embedder = method.embedder
    notes: dict[str, list[str]] = {task.name: [] for task in group}
    photos = {task.name: _photos(task, embedder, notes[task.name]) for task in group}

    def attempt() -> tuple[dict[str, Baseline], Learned[Floats], dict[str, calibration.HeldOut]]:
        baselines = {
            task.name: Baseline.of(
                photos[task.name], stored_view(task.settings.reading), masked_photo(task.settings)
            )
            for task in group
        }
        learned = learn([Lesson(name, one.tiles(embedder)) for name, one in baselines.items()])
        held_out = {
            name: one.held_out_peaks(learned.held_out[name]) for name, one in baselines.items()
        }
        return baselines, learned, held_out

    baselines, learned, held_out = attempt()
    kept = {
        name: calibration.screen(photos[name], held_out[name], learned.resolution, notes[name])
        for name in photos
    }
    if not all(some.all() for some in kept.values()):
        photos = {name: list(compress(photos[name], kept[name])) for name in photos}
        baselines, learned, held_out = attempt()

    saved = {}
    for task in group:
        baseline, own = baselines[task.name], notes[task.name]
        limits = calibration.limits(held_out[task.name], learned.resolution, own)
        own[:0] = describe(baseline.view, limits)
        changed = task.lessons[-1].about.get("weights") not in (None, embedder.checksum)
        saved[task.name] = save(baseline, limits, embedder) | {"new weights": np.array([changed])}
    return Fit(learned.state, saved, notes)


def _photos(task: Taught, embedder: Embedder, notes: list[str]) -> list[GoodPhoto]:
    view = stored_view(task.settings.reading)
    photos = distinct(
        one for lesson in task.lessons for one in taught_photos(lesson, view, embedder)
    )
    if copies := sum(lesson.count for lesson in task.lessons) - len(photos):
        notes.append(f"Copies of one photo count once, which leaves out {copies}.")
    return photos
