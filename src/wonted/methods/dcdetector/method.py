"""`method="dcdetector"`: its options, and how lessons become a stored state."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import ClassVar

import numpy as np
import torch

from wonted.arrays import Arrays, Bools, Floats, nest, unnest
from wonted.errors import WontedError
from wonted.methods.dcdetector import sizes
from wonted.methods.dcdetector.model import DCdetector, check_heads, check_patches
from wonted.methods.dcdetector.scoring import Network, Scorer, Usual, measure
from wonted.methods.dcdetector.training import train
from wonted.methods.dcdetector.windows import Windows, hold_out
from wonted.methods.device import choose_device, scoring_device
from wonted.methods.protocol import Learned, Lesson

NORMALISATIONS = ("taught", "instance")
# Enough windows to know a mean to about 2% of a spread.
USUAL_WINDOWS = 2048


@dataclass(frozen=True)
class DCdetectorMethod:
    """Trains DCdetector on the taught windows, and scores rows by its discrepancy."""

    version: ClassVar[int] = 1

    window: int | None = None
    """Rows in a window. By default, up to three lengths are chosen from the taught data."""
    patch_sizes: Sequence[int] | None = None
    """Each must divide the window. By default, two divisors near its square root."""
    layers: int = 2
    heads: int = 1
    width: int = 64
    """The paper's d_model."""
    normalisation: str = "taught"
    """`taught` keeps a window's level and spread. `instance` takes them out of each window."""
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        _check_whole("layers", self.layers, 1, 8)
        _check_whole("heads", self.heads, 1, 16)
        _check_whole("width", self.width, 1, 1024)
        _check_whole("seed", self.seed, 0, 2**63 - 1)
        check_heads(self.width, self.heads)
        if self.normalisation not in NORMALISATIONS:
            raise WontedError(
                f'There is no normalisation "{self.normalisation}".'
                f" Choose from: {', '.join(NORMALISATIONS)}."
            )
        if self.patch_sizes is not None:
            if not isinstance(self.patch_sizes, tuple | list) or not 0 < len(self.patch_sizes) <= 8:
                raise WontedError(
                    f"patch_sizes is {self.patch_sizes!r}. Give 1 to 8 sizes, such as (3, 5)."
                )
            for size in self.patch_sizes:
                _check_whole("A patch size", size, 1, sizes.MOST_TOKENS)
        if self.window is not None:
            _check_whole("window", self.window, 2, 4096)
            check_patches(self.window, self._patch_sizes(self.window))

    def learn(self, lessons: Sequence[Lesson[Floats]]) -> Learned[Floats]:
        device = choose_device(self.device)
        first = lessons[0]
        windows = self._windows([len(segment) for segment in first.examples])
        held = hold_out(first.examples, windows[-1])
        state: Arrays = {"windows": np.array(windows)}
        networks = []
        for window in windows:
            model = self._model(window).to(device)
            usual = self._fit(model, lessons, np.concatenate(held))
            weights = {name: value.cpu().numpy() for name, value in model.state_dict().items()}
            state |= nest(f"{window}/weights", weights) | nest(f"{window}/usual", asdict(usual))
            networks.append(Network(model, replace(usual, accepted=usual.accepted[:0])))
        # Scored as if there were no later lessons, whose cells could pull the threshold to nothing.
        scorer = Scorer(networks)
        held_out = [
            np.where(rows[:, None], scorer(segment), np.nan)
            for segment, rows in zip(first.examples, held, strict=True)
        ]
        return Learned(state, {first.task: held_out})

    def scorer(self, state: Arrays) -> Scorer:
        networks = []
        for window in state["windows"].tolist():
            model, weights = self._model(window), unnest(f"{window}/weights", state)
            model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
            usual = Usual(**unnest(f"{window}/usual", state))
            networks.append(Network(model.to(scoring_device(self.device)), usual))
        return Scorer(networks)

    def _fit(self, model: DCdetector, lessons: Sequence[Lesson[Floats]], held: Bools) -> Usual:
        random = np.random.default_rng(self.seed)
        first, *later = (Windows.within(lesson.examples, model.window) for lesson in lessons)
        taught, unseen = first.split(held)
        later = [windows for windows in later if len(windows.starts)]
        train(model, [taught, *later], unseen, random)
        usual = measure(model, taught.sample(USUAL_WINDOWS, random))
        return Usual.of(usual, [measure(model, windows) for windows in later])

    def _windows(self, lengths: Sequence[int]) -> list[int]:
        given = [self.window] if self.window else None
        windows = given or sizes.choose_windows(lengths, self.patch_sizes or ())
        sizes.check_fit(windows[-1], lengths)
        sizes.check_tokens(windows[-1], self._patch_sizes(windows[-1]))
        return windows

    def _patch_sizes(self, window: int) -> Sequence[int]:
        return self.patch_sizes or sizes.choose_patch_sizes(window)

    def _model(self, window: int) -> DCdetector:
        return DCdetector(
            window,
            self._patch_sizes(window),
            layers=self.layers,
            heads=self.heads,
            width=self.width,
            instance_norm=self.normalisation == "instance",
            generator=torch.Generator().manual_seed(self.seed),
        )


def _check_whole(option: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int) or not least <= value <= most:
        raise WontedError(f"{option} is {value!r}. Give a whole number from {least} to {most:,}.")
