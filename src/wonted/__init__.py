"""A continual anomaly detector: show it normal data, and it flags what is not."""

from importlib import import_module
from typing import TYPE_CHECKING

from wonted.compile_cache import place_compile_cache

if TYPE_CHECKING:
    from wonted.detector import Detector, scan
    from wonted.errors import WontedError
    from wonted.evaluation import evaluate
    from wonted.meta_training import meta_train
    from wonted.methods import register_method
    from wonted.result import Result

__all__ = ["Detector", "Result", "WontedError", "evaluate", "meta_train", "register_method", "scan"]

# Each name is imported on first use, so that `wonted --help` does not wait for NumPy.
_HOMES = {
    "Detector": "detector",
    "Result": "result",
    "WontedError": "errors",
    "evaluate": "evaluation",
    "meta_train": "meta_training",
    "register_method": "methods",
    "scan": "detector",
}

place_compile_cache()


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'wonted' has no attribute {name!r}")
    return getattr(import_module(f"wonted.{_HOMES[name]}"), name)
