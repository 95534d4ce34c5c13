"""Edits of real photos: changes of camera, which must pass, and assembly errors, which must not."""

from collections.abc import Callable
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from wonted.reading.images import Pixels


def _bytes(values: np.ndarray) -> Pixels:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _jpeg(pixels: Pixels) -> Pixels:
    Image.fromarray(pixels).save(file := BytesIO(), "JPEG", quality=60)
    return np.asarray(Image.open(file))


def _moved(pixels: Pixels, degrees: float, shift: float) -> Pixels:
    height, width = pixels.shape[:2]
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    motion[:, 2] += shift * width, -shift * height
    return cv2.warpAffine(
        pixels, motion, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
    )


CAMERA: dict[str, Callable[[Pixels], Pixels]] = {
    "darker": lambda pixels: _bytes(0.7 * pixels),
    "brighter": lambda pixels: _bytes(1.3 * pixels),
    "warmer": lambda pixels: _bytes(pixels * (1.1, 1, 0.9)),
    "noise": lambda pixels: _bytes(np.random.default_rng(0).normal(pixels, 5)),
    "blur": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 1),
    "JPEG": _jpeg,
    "shift": lambda pixels: _moved(pixels, 0, 0.03),
    "turn": lambda pixels: _moved(pixels, 3, 0),
}


def _screw(pixels: Pixels, which: int) -> tuple[np.ndarray, int, np.ndarray]:
    """One of the block's four screws, its radius, and the way to bare wood."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    edges = cv2.GaussianBlur(np.abs(grey - cv2.GaussianBlur(grey, (0, 0), 3)), (0, 0), 16)
    half = np.array(edges.shape[::-1]) // 2
    corner = half * divmod(which % 4, 2)
    quarter = edges[corner[1] : corner[1] + half[1], corner[0] : corner[0] + half[0]]
    place = corner + cv2.minMaxLoc(quarter)[3]
    return place, 46, np.array([0, 100 * np.sign(half[1] - place[1])])


def _tuft(pixels: Pixels, which: int) -> tuple[np.ndarray, int, np.ndarray]:
    """The most colourful tuft in one band of a toothbrush, its radius, and the way to its neck."""
    colourful = cv2.GaussianBlur(np.ptp(pixels, axis=2).astype(np.float32), (0, 0), 8)
    top = 140 + 60 * (which % 4)
    place = np.add(cv2.minMaxLoc(colourful[top : top + 60])[3], (0, top))
    return place, 24, (250, 455) - place


COMPONENTS = {"screw_block": _screw, "mvtec_toothbrush": _tuft}
ERRORS = ("missing", "extra", "moved", "colour")


def with_error(category: str, pixels: Pixels, error: str, which: int) -> Pixels:
    """A good photo with one component painted out, copied, moved or turned green."""
    place, radius, way = COMPONENTS[category](pixels, which)
    disc = cv2.circle(np.zeros(pixels.shape[:2], np.uint8), place.tolist(), radius, 1, cv2.FILLED)
    cover = cv2.GaussianBlur(disc.astype(np.float32), (0, 0), 2)[..., None]
    edited = pixels.astype(np.float32)
    if error == "colour":
        edited += cover * (pixels.mean(axis=2, keepdims=True) * (0.5, 1.4, 0.6) - edited)
    if error in ("missing", "moved"):
        edited += cover * (cv2.inpaint(pixels, disc, 5, cv2.INPAINT_TELEA) - edited)
    if error in ("extra", "moved"):
        cover, component = (np.roll(part, way[::-1], (0, 1)) for part in (cover, pixels))
        edited += cover * (component - edited)
    return _bytes(edited)
