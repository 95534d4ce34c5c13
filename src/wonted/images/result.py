"""The result of checking images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from os.path import commonpath
from pathlib import Path
from typing import Any, overload

import numpy as np
import pandas as pd
from PIL import Image

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.images.exemplars import Exemplar
from wonted.images.heat import Heat
from wonted.incident import ImageIncident
from wonted.progress import track
from wonted.reading.image_sources import HEAT_MAP_SUFFIX, name_of, path_of
from wonted.reading.images import MOST_PIXELS, UnreadableError, read_photo
from wonted.result import Result, Status


@dataclass(frozen=True, eq=False)
class Verdict:
    """The outcome for one image. It holds no pixels of its own, so a result stays small."""

    image: Any
    """As `list_images` gave it."""
    task: str | None
    score: float = math.nan
    heat: Heat | None = None
    """None where the image could not be read."""
    exemplars: Sequence[Exemplar] = ()
    """The good photos that it was judged against."""
    cause: str | None = None
    """Why it alarms, or was not judged."""
    mean_distance: float = math.nan
    """The method's mean raw score, which tells how well the task fits it."""

    @cached_property
    def incident(self) -> ImageIncident | None:
        if self.score < 1:
            return None
        boxes = self.heat.boxes() if self.heat else ()
        return ImageIncident(
            task=self.task,
            kind="unusual" if self.heat else "unreadable",
            peak=self.score,
            reason=self.cause or "",
            path=path_of(self.image),
            boxes=boxes,
        )

    def picture(self, enough_pixels: int = MOST_PIXELS) -> Image.Image:
        """The photo, read again."""
        try:
            return read_photo(self.image, enough_pixels).picture
        except UnreadableError as error:
            raise WontedError(
                f"{path_of(self.image) or 'An image'} can no longer be read: {error}."
                " Leave photos in place until their heat maps and report are written."
            ) from error

    def overlay(self, picture: Image.Image) -> Image.Image:
        """The photo, at any size, under its heat map and with a box round each defect."""
        boxes = self.incident.boxes if self.incident else ()
        return self.heat.drawn_on(picture, boxes) if self.heat else picture


class HeatMaps(Sequence[Floats | None]):
    """For each image, float32 [height, width] on the upright original; None if it was unreadable.

    1 is the alarm threshold. Each map is made when it is asked for.
    """

    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        self._verdicts = verdicts

    def __len__(self) -> int:
        return len(self._verdicts)

    @overload
    def __getitem__(self, index: int) -> Floats | None: ...
    @overload
    def __getitem__(self, index: slice) -> HeatMaps: ...
    def __getitem__(self, index: int | slice) -> Floats | HeatMaps | None:
        if isinstance(index, slice):
            return HeatMaps(self._verdicts[index])
        heat = self._verdicts[index].heat
        return None if heat is None else heat.resized(heat.size)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ImageResult(Result):
    verdicts: Sequence[Verdict]

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], notes: Sequence[str] = ()) -> ImageResult:
        statuses = [Status.JUDGED if verdict.heat else Status.UNREADABLE for verdict in verdicts]
        return cls(
            scores=np.array([verdict.score for verdict in verdicts]),
            incidents=[verdict.incident for verdict in verdicts if verdict.incident],
            tasks=pd.Categorical([verdict.task for verdict in verdicts]),
            status_codes=np.array(statuses, np.int8),
            index=pd.RangeIndex(len(verdicts)),
            notes=tuple(notes),
            verdicts=verdicts,
        )

    @property
    def paths(self) -> list[str | None]:
        """The file of each image, or None for one that was given in memory."""
        return [path_of(verdict.image) for verdict in self.verdicts]

    @property
    def names(self) -> list[str]:
        """Each image's path from the folder that holds them all, or else "image" and its number."""
        files = {path: Path(path).parent.resolve() / Path(path).name for path in self.paths if path}
        root = commonpath([file.parent for file in files.values()]) if files else ""
        return [
            str(files[path].relative_to(root)) if path else name_of(None, position)
            for position, path in enumerate(self.paths)
        ]

    @property
    def heat_maps(self) -> HeatMaps:
        return HeatMaps(self.verdicts)

    def to_frame(self) -> pd.DataFrame:
        """Path, task, status, score and alarm: a row for each image."""
        frame = super().to_frame()
        frame.insert(0, "path", pd.Series(self.paths, dtype=object))
        return frame

    def page(self) -> str:
        """The report, as HTML."""
        from wonted.images.gallery import image_page  # a check without a report loads no templates

        return image_page(self)

    def save_heat_maps(self, folder: str | PathLike[str]) -> list[Path]:
        """Write each judged photo under its heat map as a PNG, and return the files."""
        pairs = zip(self.verdicts, self.names, strict=True)
        files = {Path(folder, name + HEAT_MAP_SUFFIX): v for v, name in pairs if v.heat}
        for file, verdict in track(files.items(), "Drawing heat maps"):
            overlay = verdict.overlay(verdict.picture())
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                overlay.save(file, compress_level=1)
            except OSError as error:
                raise WontedError(
                    f"The heat map {file} cannot be written: {error.strerror}."
                    " Choose another folder."
                ) from error
        return list(files)
