"""Training on normal windows, stopped by held-out normal windows."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from wonted.arrays import Floats
from wonted.methods.dcdetector.discrepancy import anomaly_score, contrastive_loss
from wonted.methods.dcdetector.model import DCdetector
from wonted.methods.dcdetector.windows import Windows
from wonted.progress import track

LEARNING_RATE = 3e-3
BATCH_PER_CHANNEL, LARGEST_BATCH = 32, 128
STEPS_PER_ROUND, MOST_ROUNDS = 50, 6
HELD_OUT_WINDOWS = 256
# Zero weights are a perfect optimum, so the loss never stops creeping down. Once a round takes less
# than this share off it on held-out windows, the network is only fading, or learning by heart.
LEAST_GAIN = 0.25


@torch.enable_grad()
def train(
    model: DCdetector, lessons: Sequence[Windows], held_out: Windows, random: np.random.Generator
) -> None:
    """Fit the model to its lessons. The first fills half of each batch, and the rest share half."""
    device = model.query.weight.device
    batch = min(BATCH_PER_CHANNEL * held_out.channels, LARGEST_BATCH)
    shares = np.array([max(len(lessons) - 1, 1), *(1 for _ in lessons[1:])])

    def tensor(*windows: Floats) -> torch.Tensor:
        return torch.from_numpy(np.concatenate(windows)).to(device)

    unseen = tensor(held_out.draw(HELD_OUT_WINDOWS, random))
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
    last = math.inf
    for step in track(range(MOST_ROUNDS * STEPS_PER_ROUND), f"Training on {model.window} rows"):
        counts = random.multinomial(batch, shares / shares.sum())
        drawn = (lesson.draw(count, random) for lesson, count in zip(lessons, counts, strict=True))
        optimiser.zero_grad()
        contrastive_loss(model(tensor(*drawn))).backward()
        optimiser.step()
        if (step + 1) % STEPS_PER_ROUND == 0:
            with torch.no_grad():
                # The median, so that a fault among the held-out rows cannot end training.
                loss = anomaly_score(model(unseen)).mean(dim=1).median().item()
            if loss > (1 - LEAST_GAIN) * last:
                return
            last = loss
