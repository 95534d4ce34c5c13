"""Filling the templates. Everything put into a page is escaped."""

import base64
import math
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **context: object) -> str:
    """The page of a template that extends `page.html`."""
    pages = Environment(
        loader=PackageLoader("wonted.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(counted=_counted, score=_score, thousands="{:,}".format)
    return pages.get_template(template).render(version=version("wonted"), **context)


def data_uri(picture: bytes, form: str) -> str:
    """A "png", "jpeg" or "webp" file as the `src` of an image."""
    return f"data:image/{form};base64,{base64.b64encode(picture).decode()}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _score(score: float) -> str:
    if math.isnan(score):
        return "–"
    # Rounding down keeps a score just under the threshold from reading as 1.00.
    return f"{math.floor(score * 100) / 100:.2f}" if score < 100 else f"{score:,.0f}"
