"""The application that `wonted serve` runs."""

import asyncio
import mimetypes
import sys
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import distribution, version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from jinja2 import Template
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest

from wonted import report
from wonted.errors import WontedError
from wonted.live.monitor import Monitor
from wonted.live.web import file_routes, incident_routes, plant, responses, task_routes
from wonted.live.web.bodies import CLUTTER
from wonted.live.web.guard import Guard
from wonted.live.web.parameters import Running
from wonted.live.web.prometheus import StoreCollector
from wonted.live.web.removed import RemovedTasks
from wonted.reading import files, image_sources
from wonted.tasks.faults import FaultsWouldPassError

HERE = Path(__file__).parent
REPORT_STYLE = Path(report.__file__).parent / "templates/page.css"
PLOTLY = "plotly/package_data/plotly.min.js"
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
    app.state.monitor, app.state.removed = monitor, RemovedTasks(monitor.detector)
    app.state.most_bytes = most_bytes
    for routes in (task_routes, file_routes, incident_routes, plant):
        app.include_router(routes.router, responses={"4XX": REFUSED})
    app.include_router(router, responses={"4XX": REFUSED})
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


@router.get("/uploads")
async def uploads(request: Request) -> JSONResponse:
    """The most bytes in a body, the suffixes of photos and tables, and the names to skip."""
    return JSONResponse(
        {
            "most_bytes": request.app.state.most_bytes,
            "photos": [*image_sources.FORMATS, *image_sources.UNSUPPORTED],
            "tables": [*files.TEXT, *files.READERS, *files.PACKINGS],
            "clutter": CLUTTER.pattern,
        }
    )


@router.get("/", include_in_schema=False)
def page() -> FileResponse:
    return FileResponse(HERE / "page.html")


@router.get("/static/report.css", include_in_schema=False)
def report_style() -> FileResponse:
    return FileResponse(REPORT_STYLE)


@router.get("/static/plotly.js", include_in_schema=False)
def chart_library() -> FileResponse:
    """From its own Python package. At 5 MB, it is worth a place in the browser's cache."""
    file = str(distribution("plotly").locate_file(PLOTLY))
    return FileResponse(file, headers={"Cache-Control": "max-age=86400"})


@router.get("/docs", include_in_schema=False)
def docs(request: Request) -> HTMLResponse:
    template = Template((HERE / "docs.html").read_text("utf-8"), autoescape=True)
    return HTMLResponse(template.render(request.app.openapi()))


def _refuse(request: Request, error: Exception) -> JSONResponse:
    cause = responses.cause(error, request.app.state.monitor.detector.store)
    faults = {"faults": error.faults} if isinstance(error, FaultsWouldPassError) else {}
    return JSONResponse({"detail": cause, **faults}, responses.status(error))


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    async def keep_up() -> None:
        while True:
            await asyncio.sleep(CATCH_UP_SECONDS)
            try:
                await asyncio.to_thread(app.state.monitor.catch_up)
            except WontedError as error:  # such as a full disk, which may be put right
                print(f"warning: {error}", file=sys.stderr)
            except Exception:  # if this loop ended, no silent feed would be noticed again
                traceback.print_exc()

    background = asyncio.create_task(keep_up())
    yield
    background.cancel()
