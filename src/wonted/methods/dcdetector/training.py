"""Training on normal windows, stopped by held-out normal windows."""

import math

import numpy as np
import torch

from wonted.arrays import Floats
from wonted.methods.dcdetector.batches import Windows
from wonted.methods.dcdetector.network import DCdetector

LEARNING_RATE = 3e-3
BATCH_PER_CHANNEL, LARGEST_BATCH = 32, 128
STEPS_PER_ROUND, MOST_ROUNDS = 50, 4
FINISHING_STEPS = 100
HELD_OUT_WINDOWS = 256
# Zero weights are a perfect optimum, so the loss never stops creeping down. Once a round takes less
# than this share off it on held-out windows, the weights are only shrinking, or overfitting.
LEAST_GAIN = 0.25


class Training:
    """One model's optimiser, and its source of batches."""

    def __init__(self, model: DCdetector, random: np.random.Generator) -> None:
        self.model, self._random = model, random
        self._optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)

    def run(self, taught: Windows, held_out: Windows) -> None:
        """Train until the loss on held-out windows stops falling."""
        unseen = self._tensor(held_out.draw(HELD_OUT_WINDOWS, self._random))
        last = math.inf
        for _ in range(MOST_ROUNDS):
            self._descend(taught, STEPS_PER_ROUND)
            # The median, so that a fault among the held-out rows cannot end training.
            loss = self.model.score(unseen).mean(dim=1).median().item()
            if loss > (1 - LEAST_GAIN) * last:
                return
            last = loss

    def finish(self, everything: Windows) -> None:
        """Train on the held-out rows too."""
        self._descend(everything, FINISHING_STEPS)

    @torch.enable_grad()
    def _descend(self, windows: Windows, steps: int) -> None:
        batch = min(BATCH_PER_CHANNEL * windows.channels, LARGEST_BATCH)
        for _ in range(steps):
            self._optimiser.zero_grad()
            self.model.loss(self._tensor(windows.draw(batch, self._random))).backward()
            self._optimiser.step()

    def _tensor(self, windows: Floats) -> torch.Tensor:
        return torch.from_numpy(windows).to(self.model.device)
