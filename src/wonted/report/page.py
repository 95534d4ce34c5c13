"""Filling the templates. Everything put into a page is escaped."""

import base64
import math
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from wonted.phrases import counted


def render(template: str, **context: object) -> str:
    """The page of a template that extends `page.html`."""
    return _pages().get_template(template).render(**context)


@cache
def _pages() -> Environment:
    """It keeps the compiled templates, which take longer to compile than to fill."""
    pages = Environment(
        loader=PackageLoader("wonted.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(counted=counted, score=_score, figure=_figure, thousands="{:,}".format)
    pages.globals["version"] = version("wonted")
    return pages


def data_uri(picture: bytes, form: str) -> str:
    """A "png", "jpeg" or "webp" file as the `src` of an image."""
    return f"data:image/{form};base64,{base64.b64encode(picture).decode()}"


def _score(score: float) -> str:
    if math.isnan(score):
        return "–"
    if score < 1:
        return f"{min(score, 0.99):.2f}"  # never rounded up to the threshold
    return f"{score:,.0f}" if 100 <= score < 1e6 else f"{score:#.3g}"


def _figure(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.7g}"
