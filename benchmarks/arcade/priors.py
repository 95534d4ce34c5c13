"""Rebuild the two shipped priors from generated data: python -m benchmarks.arcade.priors"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.arcade.cells import CELLS
from benchmarks.arcade.data import machines
from wonted.methods import arcade
from wonted.methods.arcade.images import embedder_for
from wonted.methods.arcade.patch_tasks import (
    PATCH_SCHEDULE,
    SIDE,
    Products,
    embed_product,
    generate_photos,
)
from wonted.methods.arcade.prior import default_design
from wonted.methods.arcade.training import Recipe
from wonted.progress import track

PRODUCTS, VALIDATING = 150, 20


def series() -> Recipe:
    cell, splits = CELLS["series-attention"], machines()
    return Recipe(cell.design, cell.schedule, splits.training, splits.validation)


def images() -> Recipe:
    rng, embedder = np.random.default_rng(0), embedder_for("patches", resolution=SIDE)
    counted = track(range(PRODUCTS), "Generating products")
    products = [embed_product(generate_photos(rng), embedder, rng) for _ in counted]
    return Recipe(
        default_design("patches", products[0].good.shape[1:]),
        PATCH_SCHEDULE,
        Products(products[VALIDATING:]),
        Products(products[:VALIDATING]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(arcade.__file__).parent / "priors")
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    for recipe in series, images:
        prior = recipe().train()
        size = (out / f"{recipe.__name__}.safetensors").write_bytes(prior.to_bytes())
        print(f"{recipe.__name__}: {size / 1e6:.2f} MB, {dict(prior.training)}")


if __name__ == "__main__":
    main()
