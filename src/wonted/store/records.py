"""The values that a store holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from wonted.arrays import Arrays


@dataclass(frozen=True)
class Settings:
    """How a task is read, learned and judged. Option values are JSON values, tuples or bytes."""

    kind: Literal["series", "images"]
    method: str
    options: Mapping[str, Any] = field(default_factory=dict)
    """The method's."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    threshold: float = 1.0
    """A multiple of the calibrated threshold. Scores are divided by it, so 1 stays the alarm."""


@dataclass(frozen=True)
class Material:
    """The examples of one lesson, in a form from which any method can learn them again."""

    arrays: Arrays
    count: int
    """Rows or images."""
    source: str
    """Where they came from, for people to read."""
    about: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that go with the arrays, such as the names of channels or files."""
    order: int = 0
    """The lesson's place among all in its store."""
