"""A progress bar for loops that turn out to be slow."""

import sys
import time
from collections.abc import Collection, Iterator

# Work that ends sooner than this needs no bar, and does not pay for importing one.
DELAY_SECONDS = 2.0


def track[T](items: Collection[T], description: str) -> Iterator[T]:
    """Yield `items`, with a bar on a terminal's standard error once the loop has proved slow."""
    began = time.monotonic()
    rest = iter(items)
    for done, item in enumerate(rest, start=1):
        yield item
        if time.monotonic() - began > DELAY_SECONDS and sys.stderr.isatty():
            yield from _with_bar(rest, description, done, len(items))
            return


def _with_bar[T](items: Iterator[T], description: str, done: int, total: int) -> Iterator[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        line = bar.add_task(escape(description), completed=done, total=total)
        for item in items:
            yield item
            bar.advance(line)
