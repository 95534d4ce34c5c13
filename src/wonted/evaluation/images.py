"""Teaching a method the good photos of an MVTec AD folder, and measuring it on the test photos."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from PIL import Image

from wonted.arrays import Bools, Floats
from wonted.detector import Detector
from wonted.errors import WontedError
from wonted.evaluation.metrics import AlarmCounts, auroc, average_precision, count_alarms
from wonted.evaluation.outcome import ALWAYS, RANDOM, TASK, Row, alarm_figures
from wonted.images.heat import Heat
from wonted.images.result import ImageResult
from wonted.reading.image_sources import list_images
from wonted.reading.images import UnreadableError, read_photo

# Values for `set --threshold`, from eager to lax.
THRESHOLDS = (0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2)
# Non-negative half-precision floats sort as their bits do, which makes them fine, ready-made bins.
HEAT_BINS = 2**15


@dataclass(frozen=True)
class ImageTrial:
    """One method, tried on one category after another."""

    method: str
    options: Mapping[str, Any]
    shots: int | None = None

    def __call__(self, category: Path) -> dict[str, Row]:
        """The figures of the method, then of the controls."""
        photos = list_images(category / "test")
        places = [photo.relative_to(category / "test") for photo in photos]
        defective = np.array([place.parts[0] != "good" for place in places])
        if defective.all() or not defective.any():
            raise WontedError(
                f"{category / 'test'} needs good photos in a folder named good, and defective ones"
                " in other folders beside it."
            )
        began = time.perf_counter()
        with Detector() as detector:
            detector.learn(TASK, self._taught(category), method=self.method, **self.options)
            result = cast(ImageResult, detector.check(photos, TASK))
        seconds = time.perf_counter() - began

        masks = [_mask_file(category / "ground_truth" / place) for place in places]
        heats = [verdict.heat for verdict in result.verdicts]
        random = np.random.default_rng(0)
        chance = random.random(len(photos))
        noise = [heat and Heat(random.random(heat.cells.shape), heat.size) for heat in heats]
        own = _ranking(defective, result.scores, heats, masks) | _alarms(defective, result.alarms)
        for threshold in THRESHOLDS:
            alarms = result.scores >= threshold
            own[f"false_rejects_at_{threshold}"] = alarms[~defective].mean()
            own[f"missed_defects_at_{threshold}"] = 1 - alarms[defective].mean()
        unjudged = int(np.isnan(result.scores).sum())
        return {
            self.method: own | {"unjudged_rows": unjudged, "seconds": seconds},
            RANDOM: _ranking(defective, chance, noise, masks)
            | _alarms(defective, chance < defective.mean()),
            ALWAYS: _alarms(defective, np.ones_like(defective)),
        }

    def _taught(self, category: Path) -> list[Path]:
        good = list_images(category / "train" / "good")
        if self.shots is not None and not 1 <= self.shots <= len(good):
            raise WontedError(
                f"{category} has {len(good)} good photos to teach. Give --shots from 1 to that."
            )
        return good[: self.shots]


def errors_by_threshold(figures: Mapping[Any, Any] | pd.Series[Any]) -> pd.DataFrame:
    """False rejects against missed defects by threshold, from one row of an evaluation."""
    kinds = ("false_rejects", "missed_defects")
    columns = {kind: [figures[f"{kind}_at_{at}"] for at in THRESHOLDS] for kind in kinds}
    return pd.DataFrame(columns, pd.Index(THRESHOLDS, name="threshold"))


def _ranking(
    defective: Bools, scores: Floats, heats: Sequence[Heat | None], masks: Sequence[Path | None]
) -> Row:
    # A defective photo with no mask says nothing of its pixels.
    known = zip(heats, masks, defective, strict=True)
    return {
        "auroc": auroc(defective, scores),
        "average_precision": average_precision(defective, scores),
        "pixel_auroc": pixel_auroc([(h, m) for h, m, bad in known if h and (m or not bad)]),
    }


def pixel_auroc(photos: Sequence[tuple[Heat, Path | None]]) -> float:
    """The chance that a defect's pixel is hotter than a sound one, over all photos at full size."""
    sound, defect = counts = np.zeros((2, HEAT_BINS))
    for heat, mask in photos:
        bins = heat.resized(heat.size).clip(0).astype(np.float16).view(np.uint16).astype(np.intp)
        bins += HEAT_BINS * _marked(mask, heat.size) if mask else 0
        counts += np.bincount(bins.ravel(), minlength=counts.size).reshape(counts.shape)
    pairs = defect.sum() * sound.sum()
    return float(defect @ (sound.cumsum() - sound / 2) / pairs) if pairs else math.nan


def _alarms(defective: Bools, alarms: Bools) -> Row:
    """Each photo is a fault, or an incident, of its own."""
    photos = (
        count_alarms([label], [alarm]) for label, alarm in zip(defective, alarms, strict=True)
    )
    return alarm_figures(sum(photos, AlarmCounts()))


def _mask_file(place: Path) -> Path | None:
    files = (place.with_name(place.stem + ending) for ending in ("_mask.png", ".png"))
    return next(filter(Path.is_file, files), None)


def _marked(mask: Path, size: tuple[int, int]) -> Bools:
    try:
        picture = read_photo(mask, background="black").picture
    except UnreadableError as error:
        raise WontedError(f"The mask {mask} cannot be read: {error}. Replace it.") from error
    grey = np.asarray(picture.convert("L").resize(size, Image.Resampling.NEAREST))
    return grey > grey.max() // 2
