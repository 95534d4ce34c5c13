"""Credentials and reconnection, for MQTT and OPC UA alike."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, unquote

# The seconds before each attempt to connect again. The last is repeated.
PAUSES = (0.2, 1, 2, 5)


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


def pause_after(failures: int) -> float:
    """The seconds to wait after that many failures in a row."""
    return PAUSES[min(failures, len(PAUSES)) - 1]
