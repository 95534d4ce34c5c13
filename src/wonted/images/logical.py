"""Logical anomalies, which a search for unusual patches cannot see: familiar things in the wrong
place, colour or number.

Each criterion gives a raw statistic for every pixel of a photo's miniature. A product uses those
on which its taught photos agree, when each is held out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import cv2
import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.images.camera import Camera
from wonted.images.locating import NEIGHBOURS, SIDE, refined, warped
from wonted.images.view import Frame


@dataclass(frozen=True, eq=False)
class Miniature:
    """A part as the criteria see it: small, in the taught pose and in the taught light."""

    colours: Floats
    """RGB [height, width, 3]."""
    visible: Bools
    """Where no mask hides it."""
    areas: Floats
    """Of each separate piece in the whole photo."""

    @classmethod
    def of(cls, frame: Frame, camera: Camera) -> Self:
        return cls(camera.relit(frame.pixels), camera.visible, frame.areas)

    @cached_property
    def lab(self) -> Floats:
        return lab(self.colours)

    def statistics(self, criteria: Sequence[Criterion]) -> dict[str, Floats]:
        return {name: grid for criterion in criteria for name, grid in criterion(self).items()}


type Limits = Mapping[str, tuple[float, float]]
type Folds = Sequence[Sequence[Miniature]]
"""Taught photos in groups that are held out together. Each group begins with no retake."""


class Criterion(Protocol):
    limits: ClassVar[Limits]
    """For each of its statistics, the range of its limit. Less than the first is never an error.
    A product whose photos need more than the second does without that statistic."""

    @classmethod
    def learn(cls, folds: Folds) -> list[Self] | None:
        """Learned without each fold in turn, and lastly with all. None if it does not apply."""

    def __call__(self, seen: Miniature) -> dict[str, Floats]:
        """Its statistics, each [height, width]."""

    def excuse(self, seen: Miniature, where: Bools) -> Floats:
        """What must be kept in order to allow those pixels of a good photo."""

    def allowing(self, excuse: Floats) -> Self:
        """A copy that lets pass what `excuse` kept."""


def _training_folds(folds: Folds) -> Bools:
    """[folds + 1, folds]: all but one fold in each row, and all of them in the last."""
    return ~np.eye(len(folds) + 1, len(folds), dtype=bool)


def lab(colours: Floats) -> Floats:
    """CIELAB, in which a distance of 2 is just noticeable."""
    return cv2.cvtColor(colours / np.float32(255), cv2.COLOR_RGB2Lab)


# The differences that any good part may show, in L, a, b and edge strength.
LEAST_DEVIATION = np.array([4, 4, 4, 4], np.float32)
# Photos share a layout if the edge strength of each correlates this well with the usual.
SAME_LAYOUT = 0.7
# Uneven light is undone over this many pixels, and by no more than this factor.
SHADING_REACH, MOST_SHADING = 16, 1.25
# How far a photo may be moved to match, as a share of its side.
MOST_MISALIGNMENT = 0.2


@dataclass(frozen=True, eq=False)
class Layout:
    """A variation model: each pixel against the taught range of it and its neighbours.

    `presence` is edges that have gone, and `position` is any other difference. They have limits of
    their own because shadows and glints add edges, and seldom take any away.
    """

    limits: ClassVar[Limits] = {"presence": (1.0, 3.0), "position": (1.5, 8.0)}

    usual: Floats
    """The median picture, RGB [height, width, 3]."""
    low: Floats
    high: Floats
    deviation: Floats
    """These three are [height, width, 4], over `features`."""

    @classmethod
    def learn(cls, folds: Folds) -> list[Self] | None:
        firsts = [fold[0] for fold in folds]
        edges = np.array([cv2.blur(_edge_strength(one.colours), (9, 9)).ravel() for one in firsts])
        model = firsts[np.abs(edges - np.median(edges, axis=0)).sum(axis=1).argmin()].colours
        aligned = [warped(one.colours, _alignment(model, one), model.shape) for one in firsts]
        usual = np.median(aligned, axis=0)
        ours = _edge_strength(usual)
        if np.median([_correlation(ours, _edge_strength(one)) for one in aligned]) < SAME_LAYOUT:
            return None

        features = (np.array([_features(usual, one)[0] for one in fold]) for fold in folds)
        lows, highs, typical = np.stack(
            [(np.fmin.reduce(fold), np.fmax.reduce(fold), fold[0]) for fold in features], axis=1
        )

        def of(some: Bools) -> Any:
            low, high = np.fmin.reduce(lows[some]), np.fmax.reduce(highs[some])
            known = np.ma.masked_invalid(typical[some])
            deviation = cv2.blur(known.std(axis=0).filled(0).astype(np.float32), (5, 5))
            # A pixel that under half of the photos showed is not judged.
            low[known.count(axis=0) * 2 < len(known)] = -np.inf
            high[np.isinf(low)] = np.inf
            return cls(
                usual,
                cv2.erode(low, NEIGHBOURS),
                cv2.dilate(high, NEIGHBOURS),
                LEAST_DEVIATION + deviation,
            )

        return list(map(of, _training_folds(folds)))

    def __call__(self, seen: Miniature) -> dict[str, Floats]:
        features, alignment = _features(self.usual, seen)
        under, over = (
            np.fmax(past, 0) / self.deviation
            for past in (self.low - features, features - self.high)
        )
        lost = under[..., -1].copy()
        over[..., :-1] += under[..., :-1]
        back = cv2.invertAffineTransform(alignment)
        return {
            name: warped(cv2.GaussianBlur(excess, (0, 0), 1), back, excess.shape)
            for name, excess in {"presence": lost, "position": np.linalg.norm(over, axis=2)}.items()
        }

    def excuse(self, seen: Miniature, where: Bools) -> Floats:
        features, alignment = _features(self.usual, seen)
        near = cv2.dilate(
            warped(where.astype(np.float32), alignment, where.shape), NEIGHBOURS, iterations=2
        )
        return np.where(near[..., None] > 0, features, np.nan).astype(np.float16)

    def allowing(self, excuse: Floats) -> Self:
        low = cv2.erode(np.nan_to_num(excuse.astype(np.float32), nan=np.inf), NEIGHBOURS)
        high = cv2.dilate(np.nan_to_num(excuse.astype(np.float32), nan=-np.inf), NEIGHBOURS)
        return replace(self, low=np.minimum(self.low, low), high=np.maximum(self.high, high))

    def expected(self, seen: Miniature) -> Floats:
        """The usual picture, laid over this one."""
        back = cv2.invertAffineTransform(_alignment(self.usual, seen))
        return warped(self.usual, back, self.usual.shape)


def _features(usual: Floats, seen: Miniature) -> tuple[Floats, Floats]:
    """Lab and edge strength in the pixels of `usual`, NaN where hidden; and the alignment."""
    alignment, size = _alignment(usual, seen), usual.shape[1::-1]
    colours = warped(seen.colours, alignment, usual.shape)
    shown = cv2.warpAffine(
        seen.visible.astype(np.float32), alignment, size, None, cv2.WARP_INVERSE_MAP
    )
    ours, theirs = (
        cv2.blur(
            cv2.blur(shown * _grey(picture), (2 * SHADING_REACH + 1,) * 2), (SHADING_REACH + 1,) * 2
        )
        + 1
        for picture in (usual, colours)
    )
    shading = (ours / theirs).clip(1 / MOST_SHADING, MOST_SHADING)
    colours = np.minimum(colours * shading[..., None], 255)
    features = np.dstack([lab(colours), _edge_strength(colours)])
    features[cv2.erode(shown, NEIGHBOURS, iterations=2) < 1] = np.nan
    return features, alignment


def _alignment(usual: Floats, seen: Miniature) -> Floats:
    """From the pixels of `usual` to those of `seen`. It is found at half the size."""
    ours, theirs = (cv2.pyrDown(_edge_strength(picture)) for picture in (usual, seen.colours))
    slack = MOST_MISALIGNMENT * SIDE / 2
    soft = [cv2.GaussianBlur(picture, (0, 0), 2) for picture in (ours, theirs)]
    rough = refined(soft[0], soft[1], np.eye(2, 3), cv2.MOTION_EUCLIDEAN, slack)
    return refined(ours, theirs, rough, cv2.MOTION_AFFINE, slack / 4) * (1, 1, 2)


def _edge_strength(colours: Floats) -> Floats:
    """How strong the edges around each pixel are, on a logarithmic scale like that of Lab."""
    edges = cv2.morphologyEx(_grey(colours), cv2.MORPH_GRADIENT, NEIGHBOURS)
    return 15 * np.log(8 + cv2.GaussianBlur(edges, (0, 0), 1))


def _grey(colours: Floats) -> Floats:
    return cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)


def _correlation(one: Floats, other: Floats) -> float:
    return float(cv2.matchTemplate(one, other, cv2.TM_CCOEFF_NORMED).item())


# Colours are counted in squares of the plane of chroma, of this side.
CHROMA_STEP = 2
CHROMA_BINS = 256 // CHROMA_STEP


@dataclass(frozen=True, eq=False)
class Colour:
    """Each pixel's distance in chroma to the nearest taught colour, wherever that was."""

    limits: ClassVar[Limits] = {"colour": (8.0, 40.0)}

    taught: Bools
    """Over the plane of chroma."""

    @classmethod
    def learn(cls, folds: Folds) -> list[Self]:
        planes = np.zeros((len(folds), CHROMA_BINS, CHROMA_BINS), bool)
        for plane, fold in zip(planes, folds, strict=True):
            for one in fold:
                plane[*_chroma(one)[:, one.visible]] = True
        return [cls(planes[some].any(axis=0)) for some in _training_folds(folds)]

    def __call__(self, seen: Miniature) -> dict[str, Floats]:
        gaps = cv2.distanceTransform((~self.taught).view(np.uint8), cv2.DIST_L2, 5)
        distances = CHROMA_STEP * gaps[*_chroma(seen)] * seen.visible
        return {"colour": cv2.GaussianBlur(distances, (0, 0), 1)}

    def excuse(self, seen: Miniature, where: Bools) -> Floats:
        return _chroma(seen)[:, where].astype(np.float16)

    def allowing(self, excuse: Floats) -> Self:
        taught = self.taught.copy()
        taught[*excuse.astype(int)] = True
        return replace(self, taught=taught)


def _chroma(seen: Miniature) -> Ints:
    """Each pixel's square in the plane of chroma, [2, height, width]."""
    return ((seen.lab[..., 1:] + 128) // CHROMA_STEP).astype(np.intp).transpose(2, 0, 1)


# Pieces under this share of the smallest taught one are crumbs and glints. So are taught pieces
# under this share of the largest.
CRUMB = 0.25


@dataclass(frozen=True, eq=False)
class Count:
    """How much lies on the background, in pieces. Area counts those that touch as well."""

    limits: ClassVar[Limits] = {"count": (0.5, 0.8)}

    piece: Floats
    """The area of the smallest piece."""
    amounts: Floats
    """Those that are allowed, in such pieces. The first is the taught one."""

    @classmethod
    def learn(cls, folds: Folds) -> list[Self] | None:
        found = [fold[0].areas for fold in folds if fold[0].areas.size]
        if 2 * len(found) <= len(folds):
            return None
        piece = np.median([areas[areas >= CRUMB * areas.max()].min() for areas in found])
        criterion = cls(np.array([piece]), np.zeros(1))
        amounts = np.array([[criterion._amount(fold[0])] for fold in folds])
        return [
            replace(criterion, amounts=np.median(amounts[some], axis=0))
            for some in _training_folds(folds)
        ]

    def __call__(self, seen: Miniature) -> dict[str, Floats]:
        return {"count": np.full(seen.visible.shape, abs(self.surplus(seen)), np.float32)}

    def surplus(self, seen: Miniature) -> float:
        """How many pieces there are too many, or too few."""
        return float(min(self._amount(seen) - self.amounts, key=abs))

    def excuse(self, seen: Miniature, where: Bools) -> Floats:
        return np.array([self._amount(seen)])

    def allowing(self, excuse: Floats) -> Self:
        return replace(self, amounts=np.concatenate([self.amounts, excuse]))

    def _amount(self, seen: Miniature) -> float:
        pieces = seen.areas / self.piece
        return float(pieces[pieces >= CRUMB].sum())


CRITERIA: tuple[type[Criterion], ...] = (Layout, Colour, Count)
