"""The one exception that bad input raises, and the refusals that every layer shares."""

import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_NAME = 256
# These need ONNX Runtime, which has no build for a later Python yet.
EXTRAS_ON_3_14 = ("photos", "torch")


class WontedError(ValueError):
    """Something that the user can put right. The message names the thing, cause and remedy."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        too_new = extra in EXTRAS_ON_3_14 and sys.version_info >= (3, 15)
        place = "wonted's folder and under Python 3.14" if too_new else "wonted's folder"
        raise WontedError(
            f"{feature} needs {error.name}, which is not installed."
            f" In {place}, run: pip install '.[{extra}]'"
        ) from error


def check_name(name: object, what: str = "task") -> None:
    """Refuse a name that cannot be stored, or shown on one line. Any other text will do."""
    if not isinstance(name, str) or not name.strip():
        raise WontedError(f'A {what} needs a name in text, such as "pump-7", not {name!r}.')
    if len(name) > LONGEST_NAME:
        raise WontedError(
            f"The {what} name {name[:40]!r}... has {len(name):,} characters."
            f" Shorten it to {LONGEST_NAME} or fewer."
        )
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise WontedError(f"The {what} name {name!r} holds a control character. Take it out.")
