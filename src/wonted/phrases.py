"""Lists and counts, as messages word them."""

from collections.abc import Iterable

# How many names a message lists before it counts the rest.
LISTED = 12


def listed(names: Iterable[str]) -> str:
    names = list(names)
    rest = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
    return ", ".join(names[:LISTED]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
