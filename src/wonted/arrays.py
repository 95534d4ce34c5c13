"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# What the store can keep: plain numeric arrays by name, and so never any code.
Arrays: TypeAlias = dict[str, NDArray[Any]]


def nest(prefix: str, arrays: Arrays) -> Arrays:
    """Put `arrays` under a prefix, so that several sets can share one dictionary."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    """Take back the arrays that `nest` put under a prefix."""
    lead = f"{prefix}/"
    return {name[len(lead) :]: array for name, array in arrays.items() if name.startswith(lead)}


def runs(mask: Bools) -> Ints:
    """The half-open [start, stop) of each run of true values, as [runs, 2]."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def highest(values: Floats, before: int, after: int) -> Floats:
    """Each row's highest value from `before` rows earlier to `after` rows later."""
    result = np.concatenate([values[:1].repeat(before, 0), values, values[-1:].repeat(after, 0)])
    width, span = before + after + 1, 1
    while span < width:  # each pass doubles the span
        shift = min(span, width - span)
        result, span = np.maximum(result[shift:], result[:-shift]), span + shift
    return result


def lowest(values: Floats, before: int, after: int) -> Floats:
    return -highest(-values, before, after)
