"""From a folder of classes or machines to the tasks that meta-training draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.methods.arcade import Classes, Design, Source
from wonted.methods.arcade.images import BLOCK, embedder_for
from wonted.methods.arcade.learner import Scoring
from wonted.methods.arcade.patch_tasks import Products, embed_product
from wonted.methods.arcade.prior import SERIES_BACKBONES, Backbone, Variant, default_design
from wonted.methods.arcade.series_tasks import WINDOW, Machines
from wonted.progress import track
from wonted.reading.image_sources import holds_images, list_images
from wonted.reading.images import UnreadableError, read_photo
from wonted.reading.options import Reading
from wonted.reading.read import load_tables, to_series

VALIDATION_SHARE = 0.2
# Pictures up to this side are taken for a research set, and larger ones for photos of products.
THUMBNAIL = 128
MINI_IMAGENET_SIDE = 84
# Each photo gives hundreds of patches, so more would add time and little else.
PHOTOS_OF_A_PRODUCT = 10
ENOUGH_PIXELS = 512 * 512

type Member = list[Path]
"""The pictures of one class, or the one file of a machine."""


def split_members(folder: Path, seed: int) -> tuple[list[Member], list[Member]]:
    """Members to train on, and others to validate on."""
    if (folder / "train").is_dir() and (folder / "val").is_dir():
        return _members(folder / "train", 2), _members(folder / "val", 2)
    members = _members(folder, 4)
    shuffled = [members[index] for index in np.random.default_rng(seed).permutation(len(members))]
    held = max(2, round(VALIDATION_SHARE * len(members)))
    return shuffled[held:], shuffled[:held]


def _members(folder: Path, least: int) -> list[Member]:
    if not folder.is_dir():
        raise WontedError(f"{folder} is not a folder. Give the one that holds the data.")
    if holds_images(folder):
        members = [list(paths) for _, paths in groupby(list_images(folder), lambda p: p.parent)]
    else:
        members = [[path] for path in sorted(folder.glob("[!.]*")) if path.is_file()]
    if len(members) < least:
        raise WontedError(
            f"Meta-training needs at least {least} classes or machines, and {folder} has"
            f" {len(members)}. Give a subfolder of pictures for each class, or a file per machine."
        )
    return members


def design_for(
    sample: Path, backbone: Backbone | None, variant: Variant, protocol: Scoring, size: int | None
) -> Design:
    """The design that suits files like `sample`. A token's width is filled in after reading."""
    if not holds_images(sample):
        rows = WINDOW if size is None else size
        design = default_design(backbone or "attention", (rows,), variant, protocol)
    else:
        picture = _picture(sample)
        backbone = backbone or ("blocks" if max(picture.size) <= THUMBNAIL else "patches")
        side = size if size is not None else min(*picture.size, MINI_IMAGENET_SIDE)
        grey = not np.ptp(np.array(picture), axis=2).any()
        shape, filters = ((side, side, 1), 64) if grey else ((side, side, 3), 32)
        design = replace(default_design(backbone, shape, variant, protocol), filters=filters)
    if holds_images(sample) == (design.backbone in SERIES_BACKBONES):
        raise WontedError(
            f'The backbone "{design.backbone}" cannot read {sample.name}. Choose attention or'
            " convolution for series, and blocks, dinov2 or patches for pictures."
        )
    return design


@dataclass(frozen=True)
class Reader:
    """Reads members as the examples that a design takes."""

    design: Design
    size: int | None
    model: str
    device: str
    rng: np.random.Generator

    def source(self, members: Sequence[Member]) -> tuple[Source, int]:
        """The tasks that these members give, and how many of them fit in one sequence."""
        backbone, reading = self.design.backbone, track(members, "Reading")
        if backbone in SERIES_BACKBONES:
            (window,) = self.design.shape
            channels = [channel for (file,) in reading for channel in _channels(file, window)]
            return Machines(channels, window), len(channels)
        if backbone == "blocks":
            return Classes([self._pixels(files) for files in reading]), len(members) // 2
        embedder = embedder_for(backbone, self.model, self.size, self.device)
        if backbone == "patches":
            photos = (self._photos(files) for files in reading)
            return Products([embed_product(p, embedder, self.rng) for p in photos]), len(members)
        embedded = (embedder([embedder.fitted(_picture(f)) for f in files]) for files in reading)
        tokens = [np.stack([e.class_token(BLOCK[backbone]) for e in es]) for es in embedded]
        return Classes(tokens), len(members) // 2

    def _pixels(self, files: Member) -> Floats:
        side, _, colours = self.design.shape
        pictures = (_picture(file).convert("L" if colours == 1 else "RGB") for file in files)
        return np.stack([np.atleast_3d(np.array(p.resize((side, side)))) for p in pictures])

    def _photos(self, files: Member) -> list[Image.Image]:
        if len(files) < 2:
            raise WontedError(f"{files[0].parent} holds one photo. Give each product at least two.")
        return [_picture(file) for file in files[:PHOTOS_OF_A_PRODUCT]]


def _picture(file: Path) -> Image.Image:
    try:
        return read_photo(file, ENOUGH_PIXELS).picture
    except UnreadableError as error:
        raise WontedError(f"{file} cannot be read: {error}. Remove or replace it.") from error


def _channels(file: Path, window: int) -> list[Floats]:
    """Each channel that moves, centred and scaled, with a NaN at every gap in time."""
    series, _ = to_series(load_tables(file), Reading())
    gapped = list(np.insert(series.values, series.starts[1:], np.nan, axis=0).T)
    usable = [
        ((channel - np.nanmean(channel)) / np.nanstd(channel)).astype(np.float32)
        for channel, starts in zip(gapped, Machines(gapped, window).starts, strict=True)
        if len(starts) and np.nanstd(channel) > 0
    ]
    if not usable:
        raise WontedError(
            f"{file} has no channel that moves and has {window} rows without a gap."
            " Remove the file, or give a smaller --size."
        )
    return usable
