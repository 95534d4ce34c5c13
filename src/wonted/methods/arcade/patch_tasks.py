"""Meta-training tasks for photos: patch tokens of a product, and of defects drawn on it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from wonted.arrays import Floats
from wonted.methods.arcade.sequences import too_few
from wonted.methods.arcade.training import Schedule
from wonted.methods.embedding import Embedder

SIDE = 168
PHOTOS = 5
# The share of a patch that a mark must cover for the patch to count as faulty.
MARKED = 0.1
# A product has many kinds of patch, so its task needs far more than ten.
PATCH_SCHEDULE = Schedule(steps=400, tasks=2, shots=128, queries=32)


@dataclass(frozen=True)
class Product:
    """Patch tokens [patches, width] of some good photos, of others, and of marks on the others."""

    taught: Floats
    good: Floats
    faulty: Floats


@dataclass(frozen=True)
class Products:
    """Each task is one product. Its queries never come from the photos that it is taught."""

    products: Sequence[Product]

    def draw(self, rng: Generator, tasks: int, normal: int, anomalous: int) -> Floats:
        if len(self.products) < tasks:
            raise too_few(tasks, tasks, len(self.products), "products")
        drawn = []
        for index in rng.choice(len(self.products), tasks, replace=False):
            product = self.products[index]
            counts = normal - anomalous, anomalous, anomalous
            kinds = product.taught, product.good, product.faulty
            drawn.append(np.concatenate(list(map(rng.choice, kinds, counts, strict=True))))
        return np.stack(drawn).astype(np.float32)


def embed_product(photos: Sequence[Image.Image], embedder: Embedder, rng: Generator) -> Product:
    """The tokens of two or more good photos. Every other one is also embedded with marks on it."""

    def patches(pictures: Iterable[Image.Image]) -> Iterator[torch.Tensor]:
        for embedding in embedder([embedder.fitted(picture) for picture in pictures]):
            yield torch.from_numpy(embedding.patches(*embedder.blocks)).half()

    def joined(tokens: Iterable[torch.Tensor]) -> Floats:
        return torch.cat([part.flatten(0, -2) for part in tokens]).numpy()

    pictures, masks = zip(*(_marked(photo, rng) for photo in photos[1::2]), strict=True)
    faulty = []
    for tokens, mask in zip(patches(pictures), masks, strict=True):
        cover = torch.tensor(np.array(mask.resize(tokens.shape[1::-1], Image.Resampling.BOX)))
        faulty.append(tokens[cover >= min(255 * MARKED, int(cover.max()))])
    return Product(joined(patches(photos[::2])), joined(patches(photos[1::2])), joined(faulty))


def generate_photos(rng: Generator) -> list[Image.Image]:
    """Photos of one made-up part: textured shapes on a textured ground, never posed alike."""
    side = 2 * SIDE
    scene = _texture(rng, (side, side))
    for _ in range(rng.integers(5)):
        outline = Image.new("L", scene.size)
        centre, radius = rng.uniform(0.35, 0.65, 2) * side, rng.uniform(0.04, 0.22) * side
        corners, turn = int(rng.choice([3, 4, 4, 6, 40, 40])), rng.uniform(0, 360)
        ImageDraw.Draw(outline).regular_polygon((*centre, radius), corners, turn, fill=255)
        scene.paste(_texture(rng, scene.size), mask=outline)
    jitter, photos = rng.uniform(0.1, 1), []
    for _ in range(PHOTOS):
        left, top = (SIDE / 2 + jitter * rng.uniform(-25, 25, 2)).astype(int).tolist()
        turned = scene.rotate(jitter * rng.uniform(-15, 15), Image.Resampling.BILINEAR)
        pixels = np.array(turned.crop((left, top, left + SIDE, top + SIDE)))
        photos.append(_picture(pixels * rng.uniform(0.9, 1.1) + rng.normal(0, 2, pixels.shape)))
    return photos


def _marked(photo: Image.Image, rng: Generator) -> tuple[Image.Image, Image.Image]:
    """The photo with a few scratches, stains and misplaced pieces, and where they are."""
    marked, everywhere, side = photo.copy(), Image.new("L", photo.size), min(photo.size)
    for _ in range(3):
        mask = Image.new("L", photo.size)
        path = rng.uniform(0.1, 0.9, 2) * photo.size + rng.normal(0, side / 20, (5, 2)).cumsum(0)
        if rng.random() < 0.5:
            width = max(1, round(side * rng.uniform(0.005, 0.02)))
            ImageDraw.Draw(mask).line(path.ravel().tolist(), fill=255, width=width)
        else:
            ImageDraw.Draw(mask).polygon(path.ravel().tolist(), fill=255)
        if rng.random() < 0.3:
            paint = Image.blend(photo.rotate(rng.uniform(30, 330)), _texture(rng, photo.size), 0.4)
        else:
            paint = _picture(np.array(photo) + rng.choice([-1, 1]) * rng.uniform(30, 120))
        marked.paste(paint, mask=mask.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1))))
        everywhere = ImageChops.lighter(everywhere, mask)
    return marked, everywhere


def _texture(rng: Generator, size: tuple[int, int]) -> Image.Image:
    """Grain, at times brushed one way or woven, around a muted colour."""
    cells = np.maximum(size / np.exp(rng.uniform(0, 2.5) + rng.uniform(0, 1.5, 2)), 1).astype(int)
    coarse = Image.fromarray(rng.standard_normal(cells[::-1], np.float32))
    pattern = np.array(coarse.resize(size, Image.Resampling.BICUBIC))
    for _ in range(rng.integers(3)):
        down, across = rng.normal(0, 0.4, 2)
        pattern += np.sin(down * np.arange(size[1])[:, None] + across * np.arange(size[0]))
    colour = rng.uniform(40, 210) + rng.normal(0, 25, 3) * rng.integers(2)
    return _picture(colour + pattern[..., None] * np.exp(rng.uniform(0, 3.3)))


def _picture(values: Floats) -> Image.Image:
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))
