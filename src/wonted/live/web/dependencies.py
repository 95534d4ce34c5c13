"""What several routes take from a request."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from wonted.live.monitor import Monitor


async def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor


Running = Annotated[Monitor, Depends(_monitor)]
Offset = Annotated[int, Query(ge=0, le=2**53)]


def known(monitor: Monitor, task: str) -> str:
    if not monitor.detector.store.has(task):
        raise HTTPException(404, f'There is no task "{task}". GET /tasks lists those there are.')
    return task
