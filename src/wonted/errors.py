"""The one exception that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class WontedError(ValueError):
    """Something that the user can put right. The message names the thing, cause and remedy."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise WontedError(
            f"{feature} needs {error.name}, which is not installed."
            f" In wonted's folder, run: pip install '.[{extra}]'"
        ) from error
