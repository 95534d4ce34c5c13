"""One run: its options, its checkpoint, and the prior that it writes."""

import hashlib
from collections.abc import Callable
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wonted.errors import WontedError
from wonted.meta_training.dataset import Reader, design_for, split_members
from wonted.methods.arcade import Classes, Prior, Schedule
from wonted.methods.arcade.learner import Scoring
from wonted.methods.arcade.method import prior_content
from wonted.methods.arcade.patch_tasks import PATCH_SCHEDULE, Products
from wonted.methods.arcade.prior import Backbone, Variant
from wonted.methods.arcade.series_tasks import MACHINE_SCHEDULE
from wonted.methods.arcade.training import Recipe, write_whole
from wonted.methods.device import choose_device
from wonted.methods.embedding import DEFAULT_BACKBONE


def meta_train(
    data: str | PathLike[str],
    out: str | PathLike[str],
    *,
    backbone: Backbone | None = None,
    variant: Variant = "wide",
    protocol: Scoring = "alone",
    size: int | None = None,
    turn: bool = False,
    model: str = DEFAULT_BACKBONE,
    device: str = "auto",
    bfloat16: bool = False,
    on_validation: Callable[[int, float], None] | None = None,
    **schedule: Any,
) -> Prior:
    """Meta-train ARCADe on the folder `data`, and write the prior to `out`.

    The folder holds a subfolder of pictures for each class, or a series file for each machine. A
    fifth of them is kept for validation, unless it has the subfolders `train` and `val`.

    `size` is a picture's side or a window's rows. `turn` makes eight classes of each by turning
    and mirroring it. `model` names the DINOv2 weights. Other keywords are fields of `Schedule`.
    A checkpoint is kept beside `out`: the same call goes on from it, also with more `steps`.
    """
    out = Path(out)
    if out.is_dir() or not out.parent.is_dir():
        raise WontedError(
            f"The prior cannot be written to {out}. Name a file in an existing folder."
        )
    if out.exists() and not _is_prior(out):
        raise WontedError(f"{out} exists and is not a prior. Name another file, or remove it.")
    choose_device(device)
    if unknown := schedule.keys() - {field.name for field in fields(Schedule)}:
        raise WontedError(f'Meta-training has no option "{min(unknown)}". See help(meta_train).')
    plan = Schedule(**schedule)
    splits = split_members(Path(data), plan.seed)
    design = design_for(splits[0][0][0], backbone, variant, protocol, size)
    reader = Reader(design, size, model, device, np.random.default_rng(plan.seed))
    (training, room), (validation, validation_room) = map(reader.source, splits)
    if isinstance(training, Classes) and design.backbone == "blocks":
        training = replace(training, turn=turn, shift=design.shape[0] // 12)
    if isinstance(training, Products):
        design = replace(design, shape=training.products[0].good.shape[1:])
        plan = replace(PATCH_SCHEDULE, **schedule)
    elif isinstance(training, Classes):
        design = replace(design, shape=training.examples[0].shape[1:])
    else:
        plan = replace(MACHINE_SCHEDULE, **schedule)
    if "tasks" not in schedule:
        plan = replace(plan, tasks=min(plan.tasks, room, validation_room))

    # Named after all that it depends on but its length, a checkpoint never meets another run.
    files = [(f, f.stat().st_mtime_ns) for split in splits for member in split for f in member]
    run = repr((design, replace(plan, steps=1, minutes=None), size, turn, model, files)).encode()
    checkpoint = out.with_name(f"{out.name}.{hashlib.sha256(run).hexdigest()[:8]}.checkpoint")
    prior = Recipe(design, plan, training, validation).train(
        checkpoint, device=device, bfloat16=bfloat16, on_validation=on_validation
    )
    write_whole(out, prior.to_bytes())
    return prior


def _is_prior(file: Path) -> bool:
    try:
        Prior.from_bytes(prior_content(file))
    except WontedError:
        return False
    return True
