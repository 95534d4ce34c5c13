"""The `device` option of the methods that run on PyTorch."""

import torch

from wonted.errors import WontedError


def choose_device(name: str) -> torch.device:
    """The device called `cpu`, `cuda`, `cuda:N` or `mps`; `auto` is a GPU where there is one.

    An option is stored with its task, so `auto` is the choice that works on every machine.
    """
    gpus = _gpus()
    if name == "auto":
        return torch.device(gpus[0] if gpus else "cpu")
    if name not in ("cpu", *gpus):
        choices = ", ".join(["auto", "cpu", *gpus])
        raise WontedError(f'There is no device "{name}" on this machine. Choose from: {choices}.')
    return torch.device(name)


def scoring_device(name: str) -> torch.device:
    """The device that a task was learned on, or the CPU on a machine that lacks it."""
    return choose_device(name if name in ("auto", *_gpus()) else "cpu")


def _gpus() -> list[str]:
    if torch.cuda.is_available():
        return ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    return ["mps"] if torch.backends.mps.is_available() else []
