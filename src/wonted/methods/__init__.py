"""The table of methods. A method's module is imported only when a task uses it."""

import dataclasses
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, Literal

from wonted.errors import WontedError, needs_extra

Kind = Literal["series", "images"]

DEFAULT_METHOD = "nearest"

_METHODS: dict[tuple[str, Kind], type | str] = {
    ("nearest", "series"): "wonted.methods.nearest.series:Nearest",
    ("nearest", "images"): "wonted.methods.nearest.images:NearestPatches",
    ("dcdetector", "series"): "wonted.methods.dcdetector.method:DCdetectorMethod",
    ("arcade", "series"): "wonted.methods.arcade.series:SeriesArcade",
    ("arcade", "images"): "wonted.methods.arcade.images:ImageArcade",
}


def register_method(name: str, method: type, kind: Kind = "series") -> None:
    """Make a dataclass that follows `wonted.methods.protocol` usable as `method=name`."""
    if not dataclasses.is_dataclass(method):
        raise WontedError(f'Method "{name}" must be a dataclass whose fields are its options.')
    if missing := [part for part in ("version", "learn", "scorer") if not hasattr(method, part)]:
        raise WontedError(
            f'Method "{name}" has no `{missing[0]}`. See wonted.methods.protocol for what it needs.'
        )
    _METHODS[name, kind] = method


def method_names(kind: Kind) -> list[str]:
    """The methods that can learn this kind of data."""
    return [name for name, its_kind in _METHODS if its_kind == kind]


def build_method(name: str, kind: Kind, options: Mapping[str, Any]) -> Any:
    """The method of that name, with its options set."""
    method = _method_class(name, kind)
    known = [field.name for field in dataclasses.fields(method)]
    if unknown := [option for option in options if option not in known]:
        has = f"Its options are: {', '.join(known)}." if known else "It has none."
        raise WontedError(f'Method "{name}" has no option "{unknown[0]}" for {kind}. {has}')
    return method(**options)


def _method_class(name: str, kind: Kind) -> type:
    entry = _METHODS.get((name, kind))
    if entry is None:
        raise WontedError(
            f'There is no method "{name}" for {kind}. Choose from: {", ".join(method_names(kind))};'
            " or add your own with wonted.register_method."
        )
    if not isinstance(entry, str):
        return entry
    with needs_extra(
        "photos" if name == DEFAULT_METHOD else "torch", f'Method "{name}" for {kind}'
    ):
        return resolve_name(entry)
