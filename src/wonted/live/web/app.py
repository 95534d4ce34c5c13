"""The application that `wonted serve` runs."""

import asyncio
import mimetypes
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from jinja2 import Template
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest

from wonted import report
from wonted.errors import WontedError
from wonted.live.monitor import Monitor
from wonted.live.web import incident_routes, task_routes, views
from wonted.live.web.guard import Guard
from wonted.live.web.metrics import StoreCollector
from wonted.live.web.task_routes import Running

HERE = Path(__file__).parent
REPORT_STYLE = Path(report.__file__).parent / "templates/page.css"
CATCH_UP_SECONDS = 1
# On Windows, Python takes these from the registry, where an editor may have made them plain text.
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
REFUSED = {"description": "Refused. The `detail` gives the cause."}

router = APIRouter()


def create_app(monitor: Monitor, token: str | None, most_bytes: int, prefix: str = "") -> FastAPI:
    for suffix, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app = FastAPI(
        title="wonted",
        version=version("wonted"),
        docs_url=None,  # FastAPI's own pages load their scripts from another site
        redoc_url=None,
        redirect_slashes=False,  # a redirect would name the address behind the proxy
        lifespan=_running,
    )
    app.state.monitor = monitor
    for routes in (task_routes.router, incident_routes.router, router):
        app.include_router(routes, responses={"4XX": REFUSED})
    app.mount("/static", StaticFiles(directory=HERE / "static"))
    app.add_middleware(Guard, token=token, most_bytes=most_bytes, prefix=prefix)
    app.add_exception_handler(WontedError, _refuse)
    return app


@router.get("/health")
async def health() -> JSONResponse:
    """Answers for as long as the server runs. It needs no token."""
    return JSONResponse({"status": "ok"})


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(monitor: Running) -> Response:
    """Scores, incidents and rows by task, and the process's own figures, for Prometheus."""
    text = generate_latest(StoreCollector(monitor.detector.store)) + generate_latest(REGISTRY)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
def page() -> FileResponse:
    return FileResponse(HERE / "page.html")


@router.get("/static/report.css", include_in_schema=False)
def report_style() -> FileResponse:
    return FileResponse(REPORT_STYLE)


@router.get("/docs", include_in_schema=False)
def docs(request: Request) -> HTMLResponse:
    template = Template((HERE / "docs.html").read_text("utf-8"), autoescape=True)
    return HTMLResponse(template.render(request.app.openapi()))


def _refuse(request: Request, error: Exception) -> JSONResponse:
    cause = views.cause(error, request.app.state.monitor.detector.store)
    return JSONResponse({"detail": cause}, views.status(error))


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    async def keep_up() -> None:
        while True:
            await asyncio.sleep(CATCH_UP_SECONDS)
            try:
                await asyncio.to_thread(app.state.monitor.catch_up)
            except WontedError as error:  # such as a full disk, which may be put right
                print(f"warning: {error}", file=sys.stderr)

    background = asyncio.create_task(keep_up())
    yield
    background.cancel()
