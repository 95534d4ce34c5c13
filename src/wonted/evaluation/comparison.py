"""Several methods on several files, where one failure does not lose the rest."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from wonted.errors import WontedError, needs_extra
from wonted.evaluation.outcome import CONTROLS, COUNTS, Evaluation, Row
from wonted.evaluation.series import SeriesTrial
from wonted.methods import DEFAULT_METHOD, Kind, build_method, register_method
from wonted.progress import track
from wonted.reading.files import files_in

type Trial = Callable[[Any], Any]
"""One method on one input. Photos give figures by name, and a series gives a `Checked`."""


def evaluate(
    data: Any,
    methods: str | Sequence[str] | Mapping[str, Mapping[str, Any]] = DEFAULT_METHOD,
    *,
    teach_rows: int | None = None,
    normal: Any = None,
    labels: Any = None,
    rank_taught: bool = False,
    shots: int | None = None,
    **options: Any,
) -> Evaluation:
    """Teach each method, check labelled data with it, and measure the result.

    `data` is a file, a folder, a table, or a list or dictionary of them. `methods` are names or
    "package.module:Class", in a list or mapped to their own options. `options` go to every `learn`.

    A series is taught its first `teach_rows` rows, or `normal`. `labels` is a column or a table of
    events. Taught rows are not measured, unless `rank_taught` ranks them too, as TSB-AD does.
    A folder in the MVTec AD layout is taught its first `shots` good images, by default all.
    """
    if not isinstance(methods, Mapping):
        methods = {name: {} for name in ([methods] if isinstance(methods, str) else methods)}
    if not methods:
        raise WontedError(f'There is no method to evaluate. Name one, such as "{DEFAULT_METHOD}".')
    kind: Kind
    make_trial: Callable[[str, Mapping[str, Any]], Trial]
    if sources := _image_categories(data):
        with needs_extra("photos", "Evaluating on images"):
            from wonted.evaluation.images import ImageTrial

        if teach_rows is not None or normal is not None or labels is not None or rank_taught:
            raise WontedError("Images are taught and labelled by their folders. Use --shots alone.")
        kind, make_trial = "images", partial(ImageTrial, shots=shots)
    else:
        sources = _named_series(data, leave_out=[normal, labels])
        _check_series_plan(teach_rows, normal, shots, options)
        kind = "series"
        make_trial = partial(
            SeriesTrial,
            teach_rows=teach_rows,
            normal=normal,
            labels=labels,
            rank_taught=rank_taught,
        )
    for name in methods:
        _register(name, kind)
    return _compare(
        sources, {name: make_trial(name, {**options, **methods[name]}) for name in methods}
    )


def _compare(sources: Mapping[str, Any], trials: Mapping[str, Trial]) -> Evaluation:
    figures: dict[str, dict[str, Row]] = {file: {} for file in sources}
    for method, trial in trials.items():
        outcomes = {}
        for file in track(sources, f"Evaluating {method}"):
            try:
                outcomes[file] = trial(sources[file])
            except Exception as error:  # a researcher's method may raise anything
                figures[file][method] = {"error": _cause(error)}
        each = list(outcomes.values())
        each = trial.figures(each) if each and isinstance(trial, SeriesTrial) else each
        for file, own in zip(outcomes, each, strict=True):
            figures[file] |= own
    rows: list[Row] = [
        {"file": file, "method": name, **own[name]}
        for file, own in figures.items()
        for name in (*trials, *CONTROLS)
        if name in own
    ]
    if all("error" in row for row in rows):
        raise WontedError(str(rows[0]["error"]))
    files = pd.DataFrame(rows)
    files = files.reindex(columns=[*files.columns.drop("error", errors="ignore"), "error"])
    whole = dict.fromkeys(files.columns.intersection([*COUNTS, "unjudged_rows"]), "Int64")
    return Evaluation(files.astype({**whole, "error": "string"}))


def _cause(error: Exception) -> str:
    if isinstance(error, WontedError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.filename}, line {place.lineno}: {error}"


def _register(name: str, kind: Kind) -> None:
    """Import a method that is named by its class, and refuse an unknown one before any work."""
    if name in CONTROLS:
        raise WontedError(f'"{name}" is a control, and is always measured. Name a method.')
    if ":" in name:
        try:
            method = resolve_name(name)
        except Exception as error:  # importing runs the researcher's module
            raise WontedError(
                f'Method "{name}" cannot be imported: {error}. Name it as package.module:Class.'
            ) from error
        register_method(name, method, kind)
    build_method(name, kind, {})


def _check_series_plan(
    teach_rows: int | None, normal: Any, shots: int | None, options: Mapping[str, Any]
) -> None:
    if shots is not None:
        raise WontedError("--shots is for folders of images with train/good. Use --teach-rows.")
    if (teach_rows is None) == (normal is None):
        raise WontedError(
            "Say what is normal with one of --teach-rows N, for the first rows of each file,"
            " and --normal FILE."
        )
    if teach_rows is not None and teach_rows < 1:
        raise WontedError(f"{teach_rows} rows cannot be taught. Give --teach-rows more than 0.")
    if options.get("by"):
        raise WontedError(
            "An evaluation takes one machine per table. Split it, and leave out `by`."
        )


def _image_categories(data: Any) -> dict[str, Path]:
    """The folders in the MVTec AD layout: those given, or those directly inside them."""
    found: dict[str, Path] = {}
    for source in _as_list(data):
        if isinstance(source, str | PathLike):
            folders = [Path(source), *sorted(Path(source).glob("*/"))]
            found |= {str(folder): folder for folder in folders if (folder / "train/good").is_dir()}
    return found


def _named_series(data: Any, leave_out: Sequence[Any]) -> dict[str, Any]:
    """Each table by name. A folder gives those at any depth, but for the paths in `leave_out`."""
    skipped = {
        Path(path).resolve()
        for entry in leave_out
        for path in _as_list(entry)
        if isinstance(path, str | PathLike)
    }
    found = dict(data) if isinstance(data, Mapping) else {}
    for number, source in enumerate([] if isinstance(data, Mapping) else _as_list(data)):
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


def _as_list(data: Any) -> Sequence[Any]:
    return data if isinstance(data, list | tuple) else [data]
