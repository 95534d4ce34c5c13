"""`method="dcdetector"`: its options, and how lessons become a stored state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from wonted.arrays import Arrays, Floats, nest, unnest
from wonted.errors import WontedError
from wonted.methods.dcdetector import sizes
from wonted.methods.dcdetector.batches import Windows, hold_out
from wonted.methods.dcdetector.network import DCdetector, check_heads, check_patches
from wonted.methods.dcdetector.scoring import Ensemble, Gaussian, Member
from wonted.methods.dcdetector.training import Training
from wonted.methods.device import choose_device, scoring_device
from wonted.methods.protocol import Learned, Lesson
from wonted.progress import track

NORMALISATIONS = ("taught", "instance")
# In standard deviations, as scores are. Taught windows themselves lie at up to 1.
RESOLUTION = 1.0


@dataclass(frozen=True)
class DCdetectorMethod:
    """Trains DCdetector on the taught windows, and scores rows by its discrepancy."""

    version: ClassVar[int] = 2

    window: int | None = None
    """Rows in a window. By default, up to three lengths are chosen from the taught data."""
    patch_sizes: Sequence[int] | None = None
    """Each must divide the window. By default, two divisors near its square root."""
    layers: int = 2
    heads: int = 1
    width: int = 64
    """The paper's d_model."""
    normalisation: str = "taught"
    """`taught` scales by the taught rows. `instance` standardises each window by itself."""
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
            sizes.check_tokens(self.window, self._patch_sizes(self.window))

    def learn(self, lessons: Sequence[Lesson[Floats]]) -> Learned[Floats]:
        """Train without some rows and score those for the threshold; then finish on all rows."""
        device, random = choose_device(self.device), np.random.default_rng(self.seed)
        (lesson,) = lessons
        segments = lesson.examples
        windows = self._windows([len(segment) for segment in segments])
        held = hold_out(segments, windows[-1])
        trainings = [Training(self._model(window).to(device), random) for window in windows]

        members = []
        for training in track(trainings, "Training"):
            model = training.model
            taught, unseen = Windows.within(segments, model.window).split(np.concatenate(held))
            training.run(taught, unseen)
            members.append(Member(model, Gaussian.fit(model, taught, random)))
        held_out = list(map(Ensemble(members).score_rows, segments, held, strict=True))

        state: Arrays = {"windows": np.array(windows)}
        for training in track(trainings, "Finishing"):
            model = training.model
            everything = Windows.within(segments, model.window)
            training.finish(everything)
            weights = {name: value.cpu().numpy() for name, value in model.state_dict().items()}
            state |= nest(f"{model.window}/weights", weights)
            state |= nest(f"{model.window}/usual", vars(Gaussian.fit(model, everything, random)))
        return Learned(state, {lesson.task: held_out}, RESOLUTION)

    def scorer(self, state: Arrays) -> Ensemble:
        members = []
        for window in state["windows"].tolist():
            model, weights = self._model(window), unnest(f"{window}/weights", state)
            model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
            taught = Gaussian(**unnest(f"{window}/usual", state))
            members.append(Member(model.to(scoring_device(self.device)), taught))
        return Ensemble(members)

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
