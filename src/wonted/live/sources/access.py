"""How to be let in by a broker or a server."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, unquote


@dataclass(frozen=True)
class Certificates:
    trusted: Path | None = None
    """The authority that signed the other side's certificate, or that certificate itself."""
    own: Path | None = None
    key: Path | None = None


def login(address: SplitResult, variable: str) -> tuple[str, str] | None:
    """The user in the address, and the password in the environment or else in the address."""
    if not address.username:
        return None
    return unquote(address.username), os.environ.get(variable, unquote(address.password or ""))
