"""Writing ONNX graphs and running them: devices, threads, and a cache of built graphs."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import onnxruntime

from wonted.errors import WontedError, needs_extra

PROVIDERS = {"cuda": "CUDAExecutionProvider", "mps": "CoreMLExecutionProvider"}
CPU = "CPUExecutionProvider"
ERRORS_ONLY = 3
# The domain of the runtime's own operators, and ONNX's number for a type.
MICROSOFT, FLOAT32 = "com.microsoft", 1


class Graph:
    """Inputs, constants and nodes, in the order in which they are added."""

    def __init__(self) -> None:
        self._inputs: list[tuple[str, type, Sequence[int | str]]] = []
        self._constants: dict[str, Any] = {}
        self._nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []

    def input(self, name: str, dtype: type, *shape: int | str) -> str:
        self._inputs.append((name, dtype, shape))
        return name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return the name of its output. An input is a name or a constant."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append((operator, names, output, attributes))
        return output

    def serialised(self, outputs: Sequence[str], **about: str) -> bytes:
        """The model, whose outputs are float32."""
        with needs_extra("photos", "Checking photos"):  # a cached graph needs no such slow import
            from onnx import helper, numpy_helper

        nodes = [helper.make_node(op, ins, [out], **more) for op, ins, out, more in self._nodes]
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(t)), shape)
            for name, t, shape in self._inputs
        ]
        results = [helper.make_tensor_value_info(name, FLOAT32, None) for name in outputs]
        constants = [numpy_helper.from_array(x, name) for name, x in self._constants.items()]
        graph = helper.make_graph(nodes, "wonted", inputs, results, constants)
        operators = [helper.make_opsetid("", 20), helper.make_opsetid(MICROSOFT, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=9)
        helper.set_model_props(model, about)
        return model.SerializeToString()

    def _constant(self, values: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.asarray(values)
        return name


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
