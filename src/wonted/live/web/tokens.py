"""The token that `serve` makes when it is given none."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

SHORTEST_TOKEN = 16


def own_token(file: Path) -> tuple[str, bool]:
    """The token in the file, or a new one, and whether the file holds it now."""
    with suppress(OSError, UnicodeDecodeError), file.open(encoding="ascii") as opened:
        token = opened.readline().strip()
        if _private(os.fstat(opened.fileno())) and len(token) >= SHORTEST_TOKEN:
            return token, True
    token = secrets.token_urlsafe(32)
    try:
        file.unlink(missing_ok=True)
        with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
            opened.write(token + "\n")
    except OSError:
        return token, False
    return token, True


def _private(stat: os.stat_result) -> bool:
    """Whether nobody else can have read it or put it there. Windows leaves that to the folder."""
    return os.name == "nt" or (stat.st_uid == os.geteuid() and not stat.st_mode & 0o077)
