"""Photos of three generated products, good or with a defect in a known place."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from wonted.arrays import Floats

PRODUCTS = ("washer", "board", "fabric")
DEFECTS = ("scratch", "stain", "hole")
SIDE = 448
BELT = (38, 41, 46)
# From the middle. A defect here lies on the face of every product.
DEFECT_RADIUS = 125


def photograph(product: str, seed: int, defect: str | None = None) -> Image.Image:
    """One part under a camera. The seed sets its grain, how it lies, and the light on it."""
    random = np.random.default_rng([PRODUCTS.index(product), seed])
    part = {"washer": _washer, "board": _board, "fabric": _fabric}[product](random)
    shift = tuple(random.uniform(-5, 5, 2))
    part = part.rotate(random.uniform(-2, 2), Image.Resampling.BICUBIC, translate=shift)
    margin = (part.width - SIDE) // 2
    photo = part.crop((margin, margin, margin + SIDE, margin + SIDE))
    if defect:
        _damage(photo, defect, defect_place(seed), random.spawn(1)[0])
    return exposed(photo, random)


def exposed(photo: Image.Image, random: Generator) -> Image.Image:
    """A drawing as a camera gives it: a little soft, unevenly lit and noisy."""
    slope = np.linspace(-1, 1, SIDE)[:, None, None] * random.uniform(-0.05, 0.05)
    lit = np.asarray(photo.filter(ImageFilter.GaussianBlur(0.7))) * (random.normal(1, 0.03) + slope)
    return _picture(lit + random.normal(0, 2, (SIDE, SIDE, 1)))


def photographs(
    product: str, count: int, seed: int = 0, defect: str | None = None
) -> list[Image.Image]:
    """That many parts, with the seeds from `seed` up."""
    return [photograph(product, seed + index, defect) for index in range(count)]


def defect_place(seed: int) -> tuple[int, int]:
    """The x and y of the middle of the defect in a photo with that seed."""
    angle = np.random.default_rng(seed).uniform(0, 2 * np.pi)
    x, y = SIDE / 2 + DEFECT_RADIUS * np.array([np.cos(angle), np.sin(angle)])
    return round(x), round(y)


def _washer(random: Generator) -> Image.Image:
    x, y = _coordinates()
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    turning_marks = np.interp(radius, np.arange(400), random.normal(0, 5, 400))
    sheen = 22 * np.cos(2 * angle + random.normal(0.6, 0.15))
    bevel = 45 * ((radius > 184) | (radius < 72))
    steel = (165 + turning_marks + sheen + bevel)[..., None] * np.array([1, 1.01, 1.05])
    return _picture(np.where(((radius > 64) & (radius < 192))[..., None], steel, BELT))


def _board(random: Generator) -> Image.Image:
    board = Image.new("RGB", (512, 512), BELT)
    pen = ImageDraw.Draw(board)
    pen.rounded_rectangle((66, 66, 446, 446), 16, fill=(24, 112, 66))
    for pin in range(-48, 49, 16):
        for side in (-1, 1):
            route = (
                256 + np.array([(pin, 56), (pin, 90), (2.4 * pin, 140), (2.4 * pin, 166)]) * side
            )
            for track in (route, route[:, ::-1]):
                pen.line(track.ravel().tolist(), fill=(70, 168, 104), width=5)
                pen.circle(tuple(track[0]), 5, fill=(200, 200, 205))
                pen.circle(tuple(track[-1]), random.uniform(6.5, 7.5), fill=(214, 178, 90))
    pen.rounded_rectangle((200, 200, 312, 312), 5, fill=(28, 28, 30))
    pen.text((256, 256), "U1", fill=(190, 190, 190), anchor="mm", font_size=26)
    return board


def _fabric(random: Generator) -> Image.Image:
    x, y = (axis + random.uniform(0, 24) for axis in _coordinates())
    warp_on_top = (x // 12 + y // 12) % 2 == 0
    thread = np.abs(np.sin(np.pi * np.where(warp_on_top, x, y) / 12))
    shade = 0.55 + 0.45 * thread + random.normal(0, 0.04, x.shape)
    return _picture(
        shade[..., None] * np.where(warp_on_top[..., None], (196, 170, 130), (80, 104, 160))
    )


def _damage(photo: Image.Image, defect: str, place: tuple[int, int], random: Generator) -> None:
    pen = ImageDraw.Draw(photo, "RGBA")
    if defect == "scratch":
        direction = np.exp(1j * random.uniform(0, np.pi))
        points = complex(*place) + direction * (
            np.linspace(-40, 40, 7) + 1j * random.normal(0, 2, 7)
        )
        pen.line([(point.real, point.imag) for point in points], (60, 55, 50, 230), width=5)
        pen.line([(point.real + 2, point.imag + 2) for point in points], (250, 250, 245), width=2)
        return
    radius, colour = {"stain": (26, (105, 55, 15, 170)), "hole": (16, (12, 12, 14, 255))}[defect]
    turn = np.exp(2j * np.pi * np.arange(16) / 16)
    outline = complex(*place) + turn * radius * random.uniform(0.75, 1.2, 16)
    pen.polygon([(point.real, point.imag) for point in outline], colour)


def _coordinates() -> tuple[Floats, Floats]:
    """The x and y, from the middle, of a canvas with room to turn and shift the part."""
    y, x = np.mgrid[-256.0:256, -256.0:256]
    return x, y


def _picture(values: Floats) -> Image.Image:
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))
