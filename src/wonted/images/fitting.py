"""From lessons to a learned state, and a threshold for each task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from PIL import Image

from wonted.arrays import Arrays, Floats
from wonted.images import calibration
from wonted.images.lessons import taught_pictures
from wonted.images.likeness import MOST_EXEMPLARS, remember, signature, whole_embedder
from wonted.images.specimens import Specimen, as_lesson, by_photo, distinct, specimen
from wonted.images.view import View
from wonted.methods.embedding import Embedder
from wonted.methods.image_protocol import ImageMethod, evenly
from wonted.methods.protocol import Learned, Shared
from wonted.phrases import listed
from wonted.reading.images import Pixels
from wonted.tasks.protocol import Fit, Taught

# A retake is a taught photo again, cropped by this share on each side and at this brightness.
SAME_SHOT = (0.003, 0.97)
NEW_SHOT = (0.02, 0.9)
# Another good part scores about this many times a new shot of the same part.
ANOTHER_PART = 2.8
# Times the median score. A photo that stands out by less is as often a rare look of a good part.
FAR_TOO_ODD = 2.0
ENOUGH_PHOTOS = 10


@dataclass
class _Course:
    """One task's photos, lesson by lesson, under each lesson's place in the store."""

    name: str
    view: View
    lessons: dict[int, list[Specimen]]
    notes: list[str] = field(default_factory=list)

    @property
    def first(self) -> list[Specimen]:
        return self.lessons[min(self.lessons)]

    def scores(self, learned: Learned[Floats]) -> Floats:
        """The held-out score of each photo in the first lesson, or NaN."""
        grids = by_photo(learned.held_out[self.name], self.view)
        return np.array([self.view.score(grid) for grid in grids])


def fit(method: ImageMethod, group: Sequence[Taught], state: Arrays | None = None) -> Fit:
    courses = [_course(task, method.embedder) for task in group]
    learned = _learn(method, courses)
    if sum(_screen(course, learned) for course in courses):
        learned = _learn(method, courses)
    calibrations = {
        course.name: _likeness(course, method.embedder)
        | {"threshold": np.array([_threshold(course, method, learned)])}
        for course in courses
    }
    return Fit(learned.state, calibrations, {course.name: course.notes for course in courses})


def _course(task: Taught, embedder: Embedder) -> _Course:
    view = View(**task.settings.reading)
    lessons = {}
    for lesson in task.lessons:
        pictures = taught_pictures(lesson, view, embedder)
        lessons[lesson.order] = distinct([specimen(*named, view, embedder) for named in pictures])
    course = _Course(task.name, view, lessons)
    if copies := task.lessons[-1].count - len(lessons[task.lessons[-1].order]):
        course.notes.append(f"Copies of one photo count once, which leaves out {copies}.")
    return course


def _learn(method: ImageMethod, courses: Sequence[_Course]) -> Learned[Floats]:
    lessons = {
        order: as_lesson(course.name, specimens, first=specimens is course.first)
        for course in courses
        for order, specimens in course.lessons.items()
    }
    return method.learn([lessons[order] for order in sorted(lessons)])


def _screen(course: _Course, learned: Learned[Floats]) -> bool:
    """Name the odd photos in the first lesson, take out the worst, and say whether any were."""
    photos, scores = list(course.first), course.scores(learned)
    odd = calibration.outliers(scores)
    if not odd.any():
        return False
    dropped = odd & (scores >= FAR_TOO_ODD * np.nanmedian(scores))
    course.first[:] = compress(photos, ~dropped)
    if len(course.lessons) > 1:  # the user has been told
        return bool(dropped.any())
    if names := _names(compress(photos, dropped)):
        course.notes.append(
            f"Left out, as very unlike the other photos and perhaps defective: {names}."
            " If such a part is good, teach it again as a lesson of its own."
        )
    if names := _names(compress(photos, odd & ~dropped)):
        course.notes.append(
            f"Taught, but unlike the other photos and perhaps defective: {names}."
            " If so, teach again without such parts, with --replace."
        )
    return bool(dropped.any())


def _names(specimens: Iterable[Specimen]) -> str:
    return listed(one.exemplar.name for one in specimens)


def _threshold(course: _Course, method: ImageMethod, learned: Learned[Floats]) -> float:
    scores = course.scores(learned)
    held_out = scores[~np.isnan(scores) & ~calibration.outliers(scores)]
    least = max(learned.resolution, calibration.TINY)
    if len(held_out) < 2:
        course.notes.append(
            "The threshold rests on one photo, and so is a guess: it cannot know how good parts"
            f" differ. Teach {ENOUGH_PHOTOS} or more at once, with --replace."
        )
        if len(course.lessons) > 1 and not isinstance(method, Shared):
            learned = method.learn([as_lesson(course.name, course.first, first=True)])
        return max(ANOTHER_PART * _retaken(course, method, learned, NEW_SHOT), least)

    threshold = calibration.threshold(held_out)
    least = max(least, _retaken(course, method, learned, SAME_SHOT))
    if threshold < least:
        course.notes.append(
            "The photos are nearly identical, so any difference from them is an alarm."
            " If good parts vary, teach photos of several, with --replace."
        )
    elif len(held_out) < ENOUGH_PHOTOS:
        course.notes.append(
            f"The threshold rests on only {len(held_out)} photos, and so is rough."
            f" For a surer one, teach {ENOUGH_PHOTOS} or more at once, with --replace."
        )
    else:
        course.notes.append(
            f"The threshold rests on {len(held_out)} photos. Expect it to flag a few in 100"
            " good parts; move it with set --threshold."
        )
    return max(threshold, least)


def _retaken(
    course: _Course, method: ImageMethod, learned: Learned[Floats], shot: tuple[float, float]
) -> float:
    """The score of the first photo, had it been taken again."""
    scorer = method.scorer(learned.state)
    tiles = method.embedder([_retake(tile, *shot) for tile in course.first[0].tiles])
    return course.view.score(course.view.join([scorer(tile) for tile in tiles]))


def _retake(tile: Pixels, crop: float, brightness: float) -> Pixels:
    picture = Image.fromarray(tile)
    x, y = picture.size
    box = (crop * x, crop * y, (1 - crop) * x, (1 - crop) * y)
    closer = picture.resize(picture.size, Image.Resampling.BICUBIC, box)
    return (np.asarray(closer) * brightness).astype(np.uint8)


def _likeness(course: _Course, embedder: Embedder) -> Arrays:
    first, *later = course.lessons.values()
    chosen = evenly([one for lesson in later for one in lesson], MOST_EXEMPLARS // 2)
    chosen = evenly(first, MOST_EXEMPLARS - len(chosen)) + chosen
    wholes = whole_embedder(embedder)([one.whole for one in chosen])
    return remember([one.exemplar for one in chosen], np.stack(list(map(signature, wholes))))
