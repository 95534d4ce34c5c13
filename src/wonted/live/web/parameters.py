"""What routes take from a request's address."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from fastapi import Depends, HTTPException, Query, Request
from pydantic import BaseModel, ConfigDict, Field, create_model

from wonted import keywords
from wonted.live.monitor import Monitor
from wonted.store.records import Role

# No request may name a path, which leaves out mask, prior, backbone and exclude.
METHOD_OPTIONS = frozenset({"window", "tiles", "resolution"})


async def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor


Running = Annotated[Monitor, Depends(_monitor)]
Offset = Annotated[int, Query(ge=0, le=2**53)]


def known(monitor: Monitor, task: str) -> str:
    if not monitor.detector.store.has(task):
        raise HTTPException(404, f'There is no task "{task}". GET /tasks lists those there are.')
    return task


class Options(BaseModel):
    def given(self, names: Collection[str] | None = None) -> dict[str, Any]:
        """Those of `names`, or of all, that the request gave, as `Detector` takes them."""
        include = None if names is None else set(names)
        return keywords.parsed(self.model_dump(exclude_defaults=True, include=include))


def _taking(names: Collection[str]) -> Any:
    """A model with these of the keywords."""
    described: dict[str, Any] = {
        name: (keyword.type | None, Field(None, description=keyword.help))
        for name, keyword in keywords.KEYWORDS.items()
        if name in names
    }
    return create_model("Keywords", __base__=Options, **described)


class InputOptions(_taking(keywords.FOR_CHECKING)):  # type: ignore[misc]
    """How an input is written, and which of its rows to use."""

    rows: str | None = Field(None, pattern=r"^(-?\d{1,12})?:(-?\d{1,12})?$")


class CheckOptions(InputOptions):
    task: str | None = None
    keep: bool = True
    pictures: Literal["small", "large"] | None = None


class FaultOptions(InputOptions):
    name: str | None = None


class LearnOptions(InputOptions, _taking(keywords.FOR_LEARNING | METHOD_OPTIONS)):  # type: ignore[misc]
    model_config = ConfigDict(extra="forbid")

    method: str | None = None
    replace: bool = False
    role: Role | None = None
    force: bool = False


class PreviewOptions(LearnOptions):
    task: str | None = None


class SetOptions(_taking({*keywords.CHANNELS, "ignore"})):  # type: ignore[misc]
    model_config = ConfigDict(extra="forbid")

    threshold: float | None = None
    force: bool = False
