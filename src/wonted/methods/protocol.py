"""What a method is. It knows nothing of files, stores or thresholds.

A method is a frozen dataclass whose fields are its options, each with a default. An option is a
JSON value, a tuple of them, or `bytes`, which the store keeps once however many tasks use them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

from wonted.arrays import Arrays, Floats, Ints


@dataclass(frozen=True)
class Lesson[Examples]:
    """The normal examples of one task, prepared for a method."""

    task: str
    examples: Sequence[Examples]
    first: bool = True
    """Always true. All of a task's baseline lessons come as one, and corrections never come."""


@dataclass(frozen=True)
class Learned[HeldOut]:
    """What a method made of its lessons."""

    state: Arrays
    held_out: dict[str, Sequence[HeldOut]]
    """For each task, raw scores of the examples of its lesson, each from a comparison that
    the example itself took no part in. Thresholds come from these alone."""
    resolution: float = 0.0
    """Raw scores closer than this mean the same. It keeps the threshold clear of held-out scores
    that never vary, as those of a noise-free signal do."""


@dataclass(frozen=True)
class Context:
    """How far a series scorer looks, so that one chunking and streaming loop serves them all.

    Cut a segment at any multiple of `stride` rows from its start: a row's score is the same so
    long as the piece holds `before` rows before it and `after` rows after it, or reaches the
    segment's own end on that side.
    """

    before: int
    after: int
    stride: int


class SeriesScorer(Protocol):
    """A learned state, ready to score."""

    @property
    def context(self) -> Context: ...

    def __call__(self, segment: Floats) -> Floats:
        """Raw scores [rows, channels] of a segment [rows, channels]: higher is more unusual.

        A segment can be as short as one row. Rows that cannot be judged score NaN.
        """


@dataclass(frozen=True)
class PlainScorer:
    """The `SeriesScorer` of a method that needs no more than a function."""

    score: Callable[[Floats], Floats]
    context: Context

    def __call__(self, segment: Floats) -> Floats:
        return self.score(segment)


class SeriesMethod(Protocol):
    """Learns from segments: float32 [rows, channels], unbroken in time and with nothing missing.

    Each channel is centred and scaled. The longest segment has 32 rows or more.
    """

    version: ClassVar[int]
    """Raise it when the same lessons give another state. Stores then learn again by themselves."""

    def learn(self, lessons: Sequence[Lesson[Floats]]) -> Learned[Floats]:
        """Unless the method is `Shared`, there is one lesson.

        Held-out scores have their segment's shape, with NaN in rows that were not held out.
        """

    def scorer(self, state: Arrays) -> SeriesScorer: ...


@runtime_checkable
class Shared(Protocol):
    """A method whose tasks share one state. It learns from all their lessons, in store order."""

    @property
    def group(self) -> str:
        """Tasks of one method and kind share their state when this is equal."""


@runtime_checkable
class Extending(Protocol):
    """A shared method that can add a task without the others' lessons."""

    def extend(self, state: Arrays, lessons: Sequence[Lesson[Any]]) -> Learned[Any]:
        """The state with one more task in it, and that task's held-out scores.

        A group is learned by extending an empty state with each of its tasks in turn.
        """


@runtime_checkable
class Batching(Protocol):
    """A series scorer that takes many segments at once, which is quicker where they are short."""

    def over(self, channels: Floats, segments: Ints) -> Floats:
        """Raw scores [channels, rows] of the half-open `segments` [n, 2], and NaN between them."""


@runtime_checkable
class Following(Protocol):
    """A series scorer that can save work where each segment overlaps the one before."""

    def following(self) -> SeriesScorer:
        """A scorer for one stream alone. It gives the same scores, whatever it was given before."""


@runtime_checkable
class Illustrated(Protocol):
    """A series scorer that can show the report what it saw."""

    def illustrate(self, channel: Floats, row: int) -> dict[str, Floats]:
        """Titled 2-D maps for the window around `row` of one channel [rows] of a segment."""
