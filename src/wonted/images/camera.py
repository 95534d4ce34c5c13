"""Changes of light, focus and noise from one day to the next.

They are taught as augmented copies of the photos, called retakes. At a check, a change of light is
undone, and one that goes past the tolerances is given as the cause of an alarm.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wonted.arrays import Bools, Floats
from wonted.images.locating import miniature
from wonted.reading.images import Pixels

# What is tolerated beyond the taught photos: shares of the exposure, of each colour's gain and of
# the photo's sides, and degrees.
EXPOSURE, BALANCE, SHIFT, TURN = 0.3, 0.1, 0.03, 3
# The ranges that retakes are drawn from: levels of 255, pixels, and JPEG's quality.
NOISE, BLUR, QUALITY = (3, 7), (0.7, 1.3), (50, 70)
# A change is named, or no longer undone, this far past its tolerance.
LEEWAY = 1.25
QUANTILES = np.linspace(0.05, 0.95, 19)
# Levels outside these may have been clipped.
DARKEST, BRIGHTEST = 3, 250
# Light changes a whole photo alike: the logarithms of its levels' gains differ by less than this.
EVEN_GAIN = 0.12


def retakes(pixels: Pixels, seed: int) -> list[Pixels]:
    """The photo again, moved and in other light: once noisy, once blurred and once compressed."""
    random = np.random.default_rng(seed)
    height, width = pixels.shape[:2]

    def taken(exposure: float) -> Pixels:
        motion = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-TURN, TURN), 1)
        motion[:, 2] += random.uniform(-SHIFT, SHIFT, 2) * (width, height)
        moved = cv2.warpAffine(
            pixels, motion, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
        )
        return cv2.transform(moved, np.diag(exposure * random.uniform(1 - BALANCE, 1 + BALANCE, 3)))

    noisy, blurred, compressed = map(taken, random.permutation([1 - EXPOSURE, 1, 1 + EXPOSURE]))
    noise = random.uniform(*NOISE) * random.standard_normal(pixels.shape, np.float32)
    quality = cv2.IMWRITE_JPEG_QUALITY, int(random.integers(*QUALITY))
    _, file = cv2.imencode(".jpg", compressed[..., ::-1], quality)
    return [
        cv2.add(noisy, noise, dtype=cv2.CV_8U),
        cv2.GaussianBlur(blurred, (0, 0), random.uniform(*BLUR)),
        cv2.imdecode(file, cv2.IMREAD_COLOR)[..., ::-1].copy(),
    ]


def _levels(small: Floats, visible: Bools) -> Floats:
    """The quantiles [quantiles, 3] of each colour of a miniature."""
    ordered = np.sort(small[visible] if visible.any() else small[0], axis=0)
    return ordered[(QUANTILES * len(ordered)).astype(int)]


def _sharpness_and_noise(pixels: Pixels) -> Floats:
    """Logarithms of a picture's sharpness at two scales, of its coarse edges, and of its noise.

    Sharpness is its edges against coarser ones. Far out of focus, the finest are all noise.
    """
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine = cv2.GaussianBlur(grey, (0, 0), 1)
    coarse = cv2.GaussianBlur(fine, (0, 0), 3)
    pictures = fine, coarse, cv2.pyrDown(cv2.pyrDown(cv2.pyrDown(coarse)))
    edges = np.array([cv2.Laplacian(picture, -1).std() + 1e-3 for picture in pictures])
    return np.log([*(edges[:-1] / edges[1:]), edges[1], np.abs(grey - fine).mean() + 0.1])


@dataclass(frozen=True, eq=False)
class Camera:
    """The light and the optics under which a product was taught."""

    visible: Bools
    """The pixels of a miniature that no mask hides. All of a task's miniatures have this shape."""
    usual: Floats
    """The taught photos' median `_levels`."""
    gains: Floats
    """The least and greatest tolerated [2, 4]: logarithms of the exposure and of each colour."""
    grains: Floats
    """The least and greatest `_sharpness_and_noise` [2, 4] of the photos and their retakes."""

    @classmethod
    def learn(cls, shots: Sequence[Sequence[Pixels]], visible: Bools) -> Camera:
        """From each photo, followed by any retakes."""
        taught = [_levels(miniature(first, visible.shape[::-1]), visible) for first, *_ in shots]
        grains = np.array([_sharpness_and_noise(shot) for photo in shots for shot in photo])
        usual = np.median(taught, axis=0)
        gains = np.array([_gains(usual, one)[0] for one in taught])
        tolerance = LEEWAY * np.array([EXPOSURE, BALANCE, BALANCE, BALANCE])
        bounds = gains.min(axis=0) + np.log1p(-tolerance), gains.max(axis=0) + np.log1p(tolerance)
        return cls(
            visible, usual, np.array(bounds), np.array([grains.min(axis=0), grains.max(axis=0)])
        )

    def relit(self, pixels: Pixels) -> Floats:
        """A picture's miniature in the taught light, as far as its own light is tolerated."""
        small = miniature(pixels, self.visible.shape[::-1])
        gains = _gains(self.usual, _levels(small, self.visible))[0].clip(*self.gains)
        return np.minimum(small * np.exp(-gains[0] - gains[1:]).astype(np.float32), 255)

    def change(self, pixels: Pixels) -> str | None:
        """How a whole photo has changed beyond what is tolerated."""
        small, own = miniature(pixels, self.visible.shape[::-1]), _sharpness_and_noise(pixels)
        gains, even = _gains(self.usual, _levels(small, self.visible))
        past = gains - gains.clip(*self.gains)
        if even and past[0]:
            return "is much brighter" if past[0] > 0 else "is much darker"
        if even and past.any():
            return "is tinted otherwise"
        fine, coarse, edges, noisier = own - own.clip(*self.grains)
        sharper = min(fine, max(coarse, edges))  # a large stain weakens no edge
        if noisier > np.log(LEEWAY) and sharper >= 0:
            return "is much noisier"
        return "is more blurred" if sharper < -np.log(LEEWAY) else None


def _gains(usual: Floats, own: Floats) -> tuple[Floats, bool]:
    """Logs of the exposure and each colour's further gain, and whether all levels agree."""
    ratios = np.log(np.maximum(own, DARKEST) / np.maximum(usual, DARKEST))
    unclipped = (np.maximum(own, usual) < BRIGHTEST) & (np.minimum(own, usual) > DARKEST)
    # Bright levels are measured best. Clipped ones count only where there are no others.
    weights = np.where(unclipped, usual, 1e-6)
    gains = np.quantile(ratios, 0.5, axis=0, weights=weights, method="inverted_cdf")
    scatter = np.quantile(
        np.abs(ratios - gains), 0.85, weights=unclipped + 1e-6, method="inverted_cdf"
    )
    return np.array([gains.mean(), *gains - gains.mean()]), bool(scatter < EVEN_GAIN)
