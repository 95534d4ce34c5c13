"""Running graphs on ONNX Runtime: its devices, its threads, and a cache of built graphs."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import onnxruntime

from wonted.errors import WontedError

PROVIDERS = {"cuda": "CUDAExecutionProvider", "mps": "CoreMLExecutionProvider"}
CPU = "CPUExecutionProvider"
ERRORS_ONLY = 3


def require_device(name: str) -> None:
    """Refuse a device that the installed runtime has no provider for."""
    if name not in ("auto", "cpu") and runtime_device(name) == "cpu":
        choices = ", ".join(["auto", "cpu", *_accelerators()])
        raise WontedError(
            f'There is no device "{name}" for photos on this machine. Choose from: {choices}.'
            " For cuda, install onnxruntime-gpu in place of onnxruntime."
        )


def runtime_device(name: str) -> str:
    """The device that `name` stands for here: the CPU on a machine that lacks it."""
    if name == "auto":  # Core ML runs only part of the graph, so it is taken only when asked for
        return "cuda" if "cuda" in _accelerators() else "cpu"
    kind, _, number = name.partition(":")
    return name if kind in _accelerators() and (number or "0").isdecimal() else "cpu"


def session(key: object, build: Callable[[], bytes], device: str = "cpu") -> Any:
    """A session of the graph that `build` makes. It is built once for each `key`, and kept on disk.

    Building a graph takes longer than checking a photo, which a single command would pay each time.
    """
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "wonted")
    file = folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.onnx"
    with suppress(Exception):  # missing or damaged; the runtime's errors share no narrower class
        return _open(str(file), device)
    graph = build()
    with suppress(OSError):  # without a place to keep it, it is built each time
        folder.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=folder, delete=False) as partial:
            partial.write(graph)
        Path(partial.name).replace(file)
    return _open(graph, device)


def _open(graph: str | bytes, device: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = ERRORS_ONLY
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else _cores()
    # A thread that spins while it waits takes the time of the one that it waits for, as soon as
    # another process is busy.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    kind, _, number = device.partition(":")
    first = [(PROVIDERS[kind], {"device_id": number} if number else {})] if kind != "cpu" else []
    return onnxruntime.InferenceSession(graph, options, [*first, CPU])


def _cores() -> int:
    """Those that this process may use. Left to itself, the runtime takes the whole machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0


def _accelerators() -> list[str]:
    installed = onnxruntime.get_available_providers()
    return [name for name, provider in PROVIDERS.items() if provider in installed]
