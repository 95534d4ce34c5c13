"""Finding what there is to evaluate, and a name for each part of it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from wonted.errors import WontedError
from wonted.reading.files import files_in


def image_categories(data: Any) -> dict[str, Path]:
    """The folders in the MVTec AD layout: those given, or those directly inside them."""
    found: dict[str, Path] = {}
    for source in _listed(data):
        if isinstance(source, str | PathLike):
            folders = [Path(source), *sorted(Path(source).glob("*/"))]
            found |= {str(folder): folder for folder in folders if (folder / "train/good").is_dir()}
    return found


def named_series(data: Any, leave_out: Sequence[Any]) -> dict[str, Any]:
    """Each table by name. A folder gives those at any depth, but for the paths in `leave_out`."""
    skipped = {
        Path(path).resolve()
        for entry in leave_out
        for path in _listed(entry)
        if isinstance(path, str | PathLike)
    }
    found = dict(data) if isinstance(data, Mapping) else {}
    for number, source in enumerate([] if isinstance(data, Mapping) else _listed(data)):
        if not isinstance(source, str | PathLike):
            found[f"table {number}"] = source
        elif Path(source).is_dir():
            files = files_in(Path(source))
            found |= {str(file): file for file in files if file.resolve() not in skipped}
        else:
            found[str(source)] = source
    if not found:
        raise WontedError("There is nothing to evaluate. Give labelled files, or a folder of them.")
    return found


def _listed(data: Any) -> Sequence[Any]:
    return data if isinstance(data, list | tuple) else [data]
