"""A start for the wide head's backbone: telling all the training classes apart at once.

A sequence sets each picture against the few classes of its tasks. This sets it against every class,
with CosFace's loss (Wang et al. 2018), and so learns much more from the same CPU time.
"""

import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

BATCH, RATE, DECAY = 128, 6e-3, 0.05
WARM_UP_SHARE = 0.03
SCALE, MARGIN = 24.0, 0.15
# Standard deviations of a random affine map: of its matrix, and of its shift in half-sides.
WARP, SHIFT = 0.07, 0.06
SAVE_EVERY = 200


def pretrain(
    network: nn.Module, pictures: np.ndarray, minutes: float, checkpoint: Path
) -> tuple[int, float]:
    """Train `network` in place on pictures [classes, examples, side, side, colours], each of a
    square's eight symmetries counting as a class. Returns its steps and CPU seconds."""
    turns = [
        np.rot90(side, k, (2, 3)) for side in (pictures, pictures[:, :, ::-1]) for k in range(4)
    ]
    classes = torch.from_numpy(np.concatenate(turns))
    torch.manual_seed(0)
    centres = nn.Linear(network(classes[0]).shape[1], len(classes), bias=False)
    model = nn.ModuleList([network, centres]).train()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=DECAY, fused=True)
    step, seconds = 0, 0.0
    if checkpoint.exists():
        step, seconds, weights, moments = torch.load(checkpoint)
        model.load_state_dict(weights)
        optimiser.load_state_dict(moments)

    while (done := seconds / 60 / minutes) < 1:
        began = time.process_time()
        torch.manual_seed(step)
        labels = torch.randint(len(classes), (BATCH,))
        batch = _warped(classes[labels, torch.randint(classes.shape[1], (BATCH,))])
        logits = SCALE * F.normalize(network(batch)) @ F.normalize(centres.weight).T
        logits[torch.arange(BATCH), labels] -= SCALE * MARGIN
        optimiser.zero_grad()
        F.cross_entropy(logits, labels).backward()
        optimiser.param_groups[0]["lr"] = RATE * min(done / WARM_UP_SHARE, 1 - done)
        optimiser.step()
        step, seconds = step + 1, seconds + time.process_time() - began
        if step % SAVE_EVERY == 0 or seconds >= 60 * minutes:
            draft = checkpoint.with_suffix(".part")
            torch.save((step, seconds, model.state_dict(), optimiser.state_dict()), draft)
            draft.replace(checkpoint)
    return step, seconds


def _warped(pictures: Tensor) -> Tensor:
    planes = pictures.permute(0, 3, 1, 2).float()
    maps = torch.eye(2, 3) + torch.randn(len(planes), 2, 3) * torch.tensor([WARP, WARP, SHIFT])
    grid = F.affine_grid(maps, list(planes.shape), align_corners=False)
    warped = F.grid_sample(planes, grid, "bicubic", "border", align_corners=False)
    return warped.permute(0, 2, 3, 1)
