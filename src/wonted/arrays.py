"""Names for the array types that the package passes around."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

# What the store can keep: plain numeric arrays by name, and so never any code.
type Arrays = dict[str, NDArray[Any]]


def nest(prefix: str, arrays: Arrays) -> Arrays:
    """Put `arrays` under a prefix, so that several sets can share one dictionary."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    """Take back the arrays that `nest` put under a prefix."""
    lead = f"{prefix}/"
    return {name[len(lead) :]: array for name, array in arrays.items() if name.startswith(lead)}


def to_arrays(record: Any) -> Arrays:
    """A dataclass whose fields are arrays or such dataclasses, as the store keeps it."""
    arrays: Arrays = {}
    for field in fields(record):
        value = getattr(record, field.name)
        arrays |= nest(field.name, to_arrays(value)) if is_dataclass(value) else {field.name: value}
    return arrays


def from_arrays[Record](kind: type[Record], arrays: Arrays) -> Record:
    """The dataclass that `to_arrays` was given."""
    types: dict[str, Any] = kind.__annotations__
    return kind(
        **{
            name: arrays[name] if name in arrays else from_arrays(types[name], unnest(name, arrays))
            for name in types
        }
    )


def where(mask: Any) -> list[int]:
    """The places of the true values."""
    return np.flatnonzero(mask).tolist()


def runs(mask: Bools) -> Ints:
    """The half-open [start, stop) of each run of true values, as [runs, 2]."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def rolling_max(values: NDArray[Any], before: int, after: int) -> NDArray[Any]:
    """Each row's highest value from `before` rows earlier to `after` rows later."""
    result = np.concatenate([values[:1].repeat(before, 0), values, values[-1:].repeat(after, 0)])
    width, span = before + after + 1, 1
    while span < width:  # each pass doubles the span
        shift = min(span, width - span)
        result, span = np.maximum(result[shift:], result[:-shift]), span + shift
    return result


def rolling_min(values: Floats, before: int, after: int) -> Floats:
    return -rolling_max(-values, before, after)
