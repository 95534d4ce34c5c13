"""Sequences of one-class tasks, and drawing them from examples that are sorted into classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor

from wonted.errors import WontedError

NORMAL, ANOMALOUS = 0.0, 1.0


class Source(Protocol):
    """Where tasks come from."""

    def draw(
        self, rng: np.random.Generator, tasks: int, normal: int, anomalous: int
    ) -> NDArray[Any]:
        """Examples [tasks, normal + anomalous, ...] of distinct tasks, the normal ones first."""


@dataclass(frozen=True)
class TaskSequence:
    """Tasks in the order they are learned. Each has its support to learn from, and its queries."""

    support: Tensor  # [tasks, shots, ...]
    support_labels: Tensor  # [shots]
    queries: Tensor  # [tasks, queries, ...]
    labels: Tensor  # [queries]

    def __len__(self) -> int:
        return len(self.support)


def draw_sequence(
    source: Source,
    rng: np.random.Generator,
    tasks: int,
    shots: int,
    queries: int,
    *,
    both_classes: bool = False,
    device: torch.device | None = None,
) -> TaskSequence:
    """Tasks with `queries` of each label. The support is normal, or half so with `both_classes`."""
    faulty_shots = shots // 2 if both_classes else 0
    normal, anomalous = shots - faulty_shots + queries, faulty_shots + queries
    examples = torch.as_tensor(source.draw(rng, tasks, normal, anomalous), device=device)
    labels = torch.tensor([NORMAL] * normal + [ANOMALOUS] * anomalous, device=device)
    asked = torch.zeros_like(labels, dtype=torch.bool)
    asked[normal - queries : normal + queries] = True
    return TaskSequence(examples[:, ~asked], labels[~asked], examples[:, asked], labels[asked])


@dataclass(frozen=True)
class Classes:
    """The paper's tasks. The classes are split into one group for each task of a sequence; one
    class of a group is normal, and the rest of that group are its anomalies."""

    examples: Sequence[NDArray[Any]]
    """For each class, its examples: pictures [examples, height, width, colours], or anything."""
    turn: bool = False
    """Make eight classes of each by turning and mirroring its square pictures."""
    shift: int = 0
    """Move each picture by up to this many pixels."""

    def draw(
        self, rng: np.random.Generator, tasks: int, normal: int, anomalous: int
    ) -> NDArray[Any]:
        if len(self.examples) < 2 * tasks:
            raise too_few(tasks, 2 * tasks, len(self.examples), "classes")
        if (fewest := min(map(len, self.examples))) < normal:
            raise WontedError(
                f"Each class needs {normal} examples, and the smallest has {fewest}."
                " Give more, or ask for fewer shots or queries."
            )
        poses = rng.integers(8 if self.turn else 1, size=len(self.examples))

        def pick(of: int, count: int) -> NDArray[Any]:
            examples = self.examples[of]
            return _posed(examples[rng.permutation(len(examples))[:count]], poses[of])

        drawn = []
        for usual, *others in np.array_split(rng.permutation(len(self.examples)), tasks):
            drawn.append(pick(usual, normal))
            drawn += [pick(other, 1) for other in rng.choice(others, anomalous)]
        examples = np.concatenate(drawn)
        if self.shift:
            examples = _shifted(examples, self.shift, rng)
        return examples.reshape(tasks, -1, *examples.shape[1:])


def too_few(tasks: int, needed: int, present: int, things: str) -> WontedError:
    return WontedError(
        f"A sequence of {tasks} tasks needs {needed} {things}, and there are {present} to draw"
        f" from. Give more {things}, or ask for fewer tasks."
    )


def _posed(pictures: NDArray[Any], pose: int) -> NDArray[Any]:
    """One of a square's eight symmetries, chosen by the three bits of `pose`."""
    if pose & 1:
        pictures = pictures[:, ::-1]
    if pose & 2:
        pictures = pictures[:, :, ::-1]
    return pictures.swapaxes(1, 2) if pose & 4 else pictures


def _shifted(pictures: NDArray[Any], most: int, rng: np.random.Generator) -> NDArray[Any]:
    padded = np.pad(pictures, [(0, 0), (most, most), (most, most), (0, 0)], mode="edge")
    crops = sliding_window_view(padded, pictures.shape[1:], axis=(1, 2, 3))
    down, right = rng.integers(2 * most + 1, size=(2, len(pictures)))
    return crops[np.arange(len(pictures)), down, right, 0]
