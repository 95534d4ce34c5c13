"""A photo task as it goes on learning: its model, its corrections and its known faults."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wonted.arrays import Arrays, nest
from wonted.images import model as models
from wonted.images.calibration import FEWEST_TO_COMPARE
from wonted.images.heat import grown
from wonted.images.lessons import taught_photos
from wonted.images.logical import Miniature
from wonted.images.model import NEAR_ALARM, Inspection, Model
from wonted.images.reasons import KINDS, SURFACE_DEFECT
from wonted.images.result import Verdict
from wonted.images.statistics import SURFACE, EmbeddedImage, resized
from wonted.methods.embedding.patch_search import References
from wonted.methods.image_protocol import ImageMethod
from wonted.phrases import counted
from wonted.store.records import Fault, Material, Role, Settings
from wonted.tasks.kinds import Judgement

# An alarm is like a known fault if it is of the same kind and their looks have this cosine. An
# error of assembly must also lie within this share of the frame from it.
SAME_LOOK, SAME_PLACE = 0.7, 0.08


@dataclass(frozen=True, eq=False)
class PhotoTask:
    model: Model
    faults: Sequence[tuple[Fault, Arrays]] = ()
    """Each photo of a known fault that alarms, as `_fingerprint` gives it."""

    def score(self, image: EmbeddedImage) -> Verdict:
        inspection = self.model.score(image)
        verdict = inspection.verdict
        if self.faults and verdict.cause:
            fault = self._most_like(_fingerprint(inspection, self.model))
            if fault:
                cause = f"{verdict.cause.removesuffix('.')}; like {fault.title}."
                return replace(verdict, cause=cause)
        return verdict

    def judge_lesson(self, lesson: Material, role: Role | None) -> Judgement:
        """A lesson is a correction if most of its photos alarm, and the baseline has more."""
        taught = self.model.photo_count
        if role == "baseline" or (
            role is None and taught < max(lesson.count + 1, FEWEST_TO_COMPARE)
        ):
            return Judgement("baseline")
        correction: Arrays = {}
        alarms = 0
        for index, inspection in enumerate(self._inspections(lesson)):
            correction |= nest(str(index), _excuses(inspection, self.model))
            alarms += inspection.verdict.score >= 1
        if role is None and 2 * alarms <= lesson.count:
            return Judgement("baseline")
        note = f"It excuses what alarmed in {counted(alarms, 'photo')}, and whatever looks like it."
        return Judgement("correction", correction, [note if alarms else "None of it alarmed."])

    def judge_fault(self, fault: Material) -> Arrays:
        alarming = (one for one in self._inspections(fault) if one.finding)
        arrays: Arrays = {}
        for index, one in enumerate(alarming):
            arrays |= nest(str(index), _fingerprint(one, self.model))
        return arrays

    def with_corrections(
        self, corrections: Sequence[Arrays], faults: Sequence[tuple[Fault, Arrays]]
    ) -> Self:
        photos = [photo for correction in corrections for photo in _by_photo(correction)]
        patches = [photo[SURFACE] for photo in photos if len(photo[SURFACE])]
        excused = References(np.concatenate(patches)) if patches else None
        criteria = []
        for criterion in self.model.criteria:
            for photo in (photo for photo in photos if type(criterion).__name__ in photo):
                criterion = criterion.allowing(photo[type(criterion).__name__])
            criteria.append(criterion)
        surface = replace(self.model.surface, excused=excused)
        known = [(fault, photo) for fault, arrays in faults for photo in _by_photo(arrays)]
        model = replace(self.model, surface=surface, criteria=criteria)
        return replace(self, model=model, faults=known)

    def peak(self, fault: Material) -> float:
        """The lowest score among a known fault's photos, as every one of them must alarm."""
        return min(one.verdict.score for one in self._inspections(fault))

    def _inspections(self, lesson: Material) -> Iterator[Inspection]:
        for photo in taught_photos(lesson, self.model.view, self.model.embedder):
            yield self.model.score(EmbeddedImage(photo.pixels))

    def _most_like(self, fingerprint: Arrays) -> Fault | None:
        def similarity(known: Arrays) -> float:
            anywhere = KINDS[fingerprint["kind"].item()] == SURFACE_DEFECT
            there = np.linalg.norm(known["place"] - fingerprint["place"]) <= SAME_PLACE
            fits = known["kind"] == fingerprint["kind"] and (anywhere or there)
            return float(known["look"] @ fingerprint["look"]) if fits else 0

        fault, known = max(self.faults, key=lambda pair: similarity(pair[1]))
        return fault if similarity(known) >= SAME_LOOK else None


def load(
    name: str, settings: Settings, method: ImageMethod, state: Arrays, calibration: Arrays
) -> PhotoTask:
    return PhotoTask(models.load(name, settings, method, state, calibration))


def _excuses(inspection: Inspection, model: Model) -> Arrays:
    """What a correction keeps of a good photo: the regions that alarm, or nearly do."""
    hot = {name: heat >= NEAR_ALARM for name, heat in inspection.heats.items()}
    excuses: Arrays = {SURFACE: model.surface.excuse(inspection.tiles, model.view, hot[SURFACE])}
    seen = Miniature.of(inspection.frame, model.camera)
    for criterion in model.criteria:
        where = np.any([hot[name] for name in criterion.limits if name in hot], axis=0)
        if where.any():
            excuses[type(criterion).__name__] = criterion.excuse(seen, where)
    return excuses


def _fingerprint(inspection: Inspection, model: Model) -> Arrays:
    """An alarm's kind, its place in the frame, and its look.

    The look is a unit vector: how its hottest patches differ from those around them.
    """
    assert inspection.finding is not None
    columns = model.view.tiles[0]
    tiles = list(map(model.surface.patches, inspection.tiles))
    patches = np.vstack(
        [np.hstack(tiles[at : at + columns]) for at in range(0, len(tiles), columns)]
    )
    heat = np.max([resized(heat, patches.shape) for heat in inspection.heats.values()], axis=0)
    peak = float(heat.max())
    hottest = heat >= min((1 + peak) / 2, peak)
    around = grown(hottest, 2) & ~grown(hottest, 1)
    look = patches[hottest].mean(axis=0) - (patches[around].mean(axis=0) if around.any() else 0)
    kind, place = KINDS.index(inspection.finding.kind), inspection.finding.place
    return {"kind": np.array([kind]), "place": np.array(place), "look": look / np.linalg.norm(look)}


def _by_photo(arrays: Arrays) -> list[Arrays]:
    photos: dict[str, Arrays] = defaultdict(dict)
    for key, array in sorted(arrays.items()):
        photo, _, name = key.partition("/")
        photos[photo][name] = array
    return list(photos.values())
