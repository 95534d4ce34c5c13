"""Finding a part that lies anywhere, at any angle, so that it can be judged in one pose.

The work is done on miniatures. A pose is a matrix [2, 3] from the pixels of the template, which
holds the part and a margin, to those of a photo's miniature.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from wonted.arrays import Bools, Floats
from wonted.reading.images import Pixels

# A miniature has the area of a square with this side.
SIDE = 128
# A part's edge is this many times as sharp as most of the photo's rim, this share of the sharpest
# edge, and this many levels of 255.
OVER_RIM, OF_SHARPEST, LEAST_EDGE = 3, 0.15, 20
NEIGHBOURS = np.ones((3, 3), np.uint8)
# In pixels of a miniature: anything smaller is dust.
SMALLEST_PIECE = 30
ANGLES, RADII = 180, 32
# In degrees and in shares of the photo. Within these a photo is judged whole, which sees more.
STEADY_TURN, STEADY_SHIFT = 8, 0.1
# A part that was taught within this arc has a right way up. It is turned back by no more than the
# taught angles and a margin.
UPRIGHT_ARC, TURN_MARGIN = 120, 25
# Photos show one part if their outlines, laid over each other, share this much.
SAME_OUTLINE = 0.85
# Around the part, as a share of its length.
MARGIN = 0.06
REFINING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)


def miniature(pixels: Pixels, size: tuple[int, int] | None = None) -> Floats:
    """Float32 RGB [height, width, 3]. Unless a size is given, it keeps the picture's shape."""
    height, width = pixels.shape[:2]
    scale = SIDE / np.sqrt(height * width)
    size = size or (max(round(width * scale), 8), max(round(height * scale), 8))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Foreground:
    """What stands apart from a plain background in a miniature."""

    contrast: Floats
    """Each pixel less the background, [height, width, 3]."""
    pieces: list[Bools]
    """Each connected piece with its holes filled, the largest first."""

    @classmethod
    def of(cls, small: Floats) -> Foreground:
        rim = np.ones(small.shape[:2], bool)
        rim[2:-2, 2:-2] = False
        contrast = small - np.median(small[rim], axis=0)
        # Outlines are found by their edges, which shadows and uneven light lack.
        edges = np.linalg.norm(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, NEIGHBOURS), axis=2)
        least = max(OVER_RIM * np.quantile(edges[rim], 0.75), OF_SHARPEST * edges.max(), LEAST_EDGE)
        sharp = (edges > least).view(np.uint8)
        outlines, _ = cv2.findContours(sharp, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        pieces = [
            cv2.drawContours(np.zeros(rim.shape, np.uint8), [outline], 0, 1, cv2.FILLED) > 0
            for outline in sorted(outlines, key=cv2.contourArea, reverse=True)
            if cv2.contourArea(outline) >= SMALLEST_PIECE
        ]
        return cls(contrast, pieces)

    @property
    def centre(self) -> Floats:
        """The x and y of the largest piece, or of the photo if it has none."""
        part = self.pieces[0] if self.pieces else np.ones(self.contrast.shape[:2])
        return np.argwhere(part).mean(axis=0)[::-1]


@dataclass(frozen=True, eq=False)
class Locator:
    template: Floats
    """The part's contrast with its background, [height, width, 3]."""
    centre: Floats
    """The x and y of the part in the template."""
    turns: Floats
    """The least and the greatest angle, in degrees, at which the part may lie."""

    def cropped(self, pixels: Pixels, seen: Foreground) -> tuple[Pixels, Floats]:
        """The part, at the picture's own scale; and a matrix [2, 3] from shares of that crop's
        width and height to shares of the picture's."""
        small, template = seen.contrast.shape[1::-1], self.template.shape[1::-1]
        onto_photo = (
            _to_fractions(small)
            @ np.vstack([self.pose(seen), (0, 0, 1)])
            @ np.linalg.inv(_to_fractions(template))
        )
        size = np.round(np.multiply(template, pixels.shape[1] / small[0])).astype(int).clip(1)
        pose = np.linalg.inv(_to_fractions(pixels.shape[1::-1])) @ onto_photo @ _to_fractions(size)
        return warped(pixels, pose[:2], size[::-1], cv2.INTER_CUBIC), onto_photo[:2]

    def pose(self, seen: Foreground) -> Floats:
        """The best of all angles about the part's centre, then refined with its place."""
        radius = np.hypot(*self.template.shape[:2]) / 2
        ours, theirs = (
            _rings(self.template, self.centre, radius),
            _rings(seen.contrast, seen.centre, radius),
        )
        match = np.fft.irfft((theirs * ours.conj()).sum(axis=2) @ np.arange(RADII), ANGLES)
        angles = np.arange(ANGLES) * 360 / ANGLES
        allowed = (angles - self.turns[0]) % 360 <= self.turns[1] - self.turns[0]
        rough = _turned(angles[allowed][match[allowed].argmax()], self.centre, seen.centre)
        grey = [np.linalg.norm(contrast, axis=2) for contrast in (self.template, seen.contrast)]
        template, picture = (
            cv2.GaussianBlur(one, (0, 0), 1.5) - cv2.GaussianBlur(one, (0, 0), 6) for one in grey
        )
        return refined(template, picture, rough, cv2.MOTION_EUCLIDEAN, slack=radius / 4)


def learn_locator(smalls: Sequence[Floats]) -> Locator | None:
    """A locator, if the miniatures show one part, and in more places or angles than one."""
    seen = [one for one in map(Foreground.of, smalls) if one.pieces]
    if len(seen) < 2 or len(seen) < SAME_OUTLINE * len(smalls):
        return None
    model = sorted(seen, key=lambda one: one.pieces[0].sum())[len(seen) // 2]
    free = _locator(model, 0, (0, 360))
    poses = [free.pose(one) for one in seen]
    outlines = [
        warped(one.pieces[0].astype(np.float32), pose, free.template.shape)
        for one, pose in zip(seen, poses, strict=True)
    ]
    usual = np.median(outlines, axis=0)
    shared = [
        np.minimum(outline, usual).sum() / max(usual.sum(), np.sum(one.pieces))
        for one, outline in zip(seen, outlines, strict=True)
    ]
    if np.quantile(shared, 0.25) < SAME_OUTLINE:
        return None

    angles = np.array([np.degrees(np.arctan2(pose[1, 0], pose[0, 0])) for pose in poses])
    # A round or square part matches at several angles, so see if it needs turning at all.
    unturned = [_similarity(free, one, _turned(0, free.centre, one.centre)) for one in seen]
    turned = [_similarity(free, one, pose) for one, pose in zip(seen, poses, strict=True)]
    angles[np.subtract(turned, unturned) < 0.02] = 0
    places = np.array([one.centre for one in seen]) / SIDE
    # One photo that was put in the wrong way round says nothing of how the part may lie.
    turning = np.quantile(np.abs(angles - np.median(angles)), 0.75) > STEADY_TURN
    moving = (
        np.quantile(np.abs(places - np.median(places, axis=0)).max(axis=1), 0.75) > STEADY_SHIFT
    )
    if not (turning or moving):
        return None
    if not turning:
        return _locator(model, 0, (-TURN_MARGIN, TURN_MARGIN))
    if np.ptp(angles) <= UPRIGHT_ARC:
        middle, reach = (angles.min() + angles.max()) / 2, np.ptp(angles) / 2 + TURN_MARGIN
        return _locator(model, -middle, (-reach, reach))
    return _locator(model, _tilt(model.pieces[0]), (0, 360))


def refined(template: Floats, picture: Floats, pose: Floats, motion: int, slack: float) -> Floats:
    """The pose that matches two grey pictures best (ECC: Evangelidis and Psarakis 2008).

    It stays as it was if that would move a corner of the template by over `slack` pixels.
    """
    try:
        _, better = cv2.findTransformECC(
            template, picture, pose.astype(np.float32), motion, REFINING, None, 3
        )
    except cv2.error:  # they have nothing in common
        return pose
    height, width = template.shape
    corners = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    return better if np.abs((better - pose) @ corners).max() <= slack else pose


def warped(
    picture: NDArray[Any], pose: Floats, shape: Sequence[int], smooth: int = cv2.INTER_LINEAR
) -> NDArray[Any]:
    """What a template of that shape covers. Past the picture's edge, the edge goes on."""
    flags = smooth | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, pose, (shape[1], shape[0]), None, flags, cv2.BORDER_REPLICATE)


def _locator(model: Foreground, angle: float, turns: tuple[float, float]) -> Locator:
    """A locator whose template is the part in `model`, turned back by `angle`."""
    upright = _turned(-angle, model.centre, np.zeros(2))
    points = np.argwhere(model.pieces[0])[:, ::-1] @ upright[:, :2].T + upright[:, 2]
    margin = MARGIN * np.ptp(points, axis=0).max() + 1
    centre = margin - points.min(axis=0)
    width, height = np.ceil(points.max(axis=0) + centre + margin).astype(int)
    template = warped(model.contrast, _turned(angle, centre, model.centre), (height, width))
    return Locator(template, centre, np.array(turns, float))


def _tilt(part: Bools) -> float:
    """The angle of a long part's axis, or of a squat one's tightest box."""
    points = np.argwhere(part)[:, ::-1]
    (across, along), axes = np.linalg.eigh(np.cov(points.T))
    if along < 2 * across:
        return cv2.minAreaRect(points.astype(np.float32))[2]
    return float(np.degrees(np.arctan2(axes[1, 1], axes[0, 1])))


def _similarity(locator: Locator, seen: Foreground, pose: Floats) -> float:
    """The cosine between the template and what it covers."""
    ours, theirs = locator.template, warped(seen.contrast, pose, locator.template.shape)
    return float(np.vdot(ours, theirs) / (np.linalg.norm(ours) * np.linalg.norm(theirs)))


def _to_fractions(size: Iterable[int]) -> Floats:
    """From the pixels of a picture with that width and height to shares of its sides."""
    width, height = size
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])


def _turned(degrees: float, centre: Floats, onto: Floats) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[cos, -sin], [sin, cos]])
    return np.column_stack([turn, onto - turn @ centre])


def _rings(contrast: Floats, centre: Floats, radius: float) -> NDArray[Any]:
    """The spectrum of each ring about the centre, [frequencies, radii, 3]."""
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    return np.fft.rfft(
        cv2.warpPolar(contrast, (RADII, ANGLES), tuple(centre), radius, flags), axis=0
    )
