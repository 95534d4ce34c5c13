"""What the user says of a task's channels: their kinds, the context, the cycle and the limits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from wonted.errors import WontedError
from wonted.reading.cells import unit_factor
from wonted.reading.columns import find_name
from wonted.reading.stops import Condition, parse_condition
from wonted.reading.table import matching
from wonted.series.channels import KIND_NAMES
from wonted.store.records import Settings

# As a kind, it leaves the channel to be inferred again. As a limit or a context, it takes all away.
NONE = ("auto", "none")


def with_options(settings: Settings, options: Mapping[str, Any]) -> Settings:
    """The settings with some of MODEL_OPTIONS set. Their names are checked later."""
    model, limits = dict(settings.model), settings.limits
    if "kind" in options:
        asked = _kinds(options["kind"])
        kept = {c: kind for c, kind in model.get("kind", {}).items() if not matching(c, asked)}
        model["kind"] = kept | {c: kind for c, kind in asked.items() if kind not in NONE}
    if "context" in options:
        model["context"] = tuple(c for c in _texts(options["context"]) if c.casefold() not in NONE)
    if "cycle" in options:
        model["cycle"] = _cycle(options["cycle"])
    if "limit" in options:
        limits = _limits(limits, _texts(options["limit"]))
    return replace(settings, model={key: x for key, x in model.items() if x}, limits=limits)


def named_columns(model: Mapping[str, Any]) -> dict[str, str]:
    """What each column that the user named is to be."""
    cycle = {model["cycle"]: "cycle"} if isinstance(model.get("cycle"), str) else {}
    return {**model.get("kind", {}), **dict.fromkeys(model.get("context", ()), "context"), **cycle}


def kinds_of(
    model: Mapping[str, Any], channels: Sequence[str]
) -> tuple[dict[str, str], int | None]:
    """The user's kind for each channel that has one, and the rows in a cycle."""
    kinds = {find_name(name, channels): kind for name, kind in named_columns(model).items()}
    if all(kinds.get(channel) in ("context", "cycle") for channel in channels):
        raise WontedError("That leaves no channel to judge. Name fewer columns as context.")
    cycle = model.get("cycle")
    return kinds, cycle if isinstance(cycle, int) else None


def limits_of(settings: Settings) -> list[Condition]:
    """The user's limits, each in the name and the unit of its channel."""
    limits = []
    for limit in map(_limit, settings.limits):
        channel = find_name(limit.column, settings.reading["channels"])
        unit = settings.reading.get("units", {}).get(channel)
        times = unit_factor(limit.unit, unit) if limit.unit and unit else 1
        if times is None:
            raise WontedError(f'The limit on "{channel}" is in {limit.unit}. Give it in {unit}.')
        limits.append(replace(limit, column=channel, value=float(limit.value) * times))
    return limits


def without(settings: Settings, dropped: Sequence[str]) -> Settings:
    """The settings with nothing said of the `dropped` channels."""
    model = dict(settings.model)
    model["kind"] = {c: k for c, k in model.get("kind", {}).items() if not matching(c, dropped)}
    model["context"] = tuple(c for c in model.get("context", ()) if not matching(c, dropped))
    if matching(str(model.get("cycle")), dropped) and isinstance(model["cycle"], str):
        del model["cycle"]
    limits = tuple(text for text in settings.limits if not matching(_limit(text).column, dropped))
    return replace(settings, model={key: x for key, x in model.items() if x}, limits=limits)


def _texts(given: Any) -> list[str]:
    return [str(x) for x in (given if isinstance(given, list | tuple | set) else [given])]


def _kinds(given: Any) -> dict[str, str]:
    """From a mapping, or from texts such as "Dir=angle"."""
    pairs: Iterable[Any] = (text.rpartition("=")[::2] for text in _texts(given))
    pairs = given.items() if isinstance(given, Mapping) else pairs
    kinds = {str(column).strip(): str(kind).strip().casefold() for column, kind in pairs}
    for column, kind in kinds.items():
        kinds[column] = kind = "switch" if kind in ("on/off", "on_off", "on-off") else kind
        if not column or kind not in (*KIND_NAMES, *NONE):
            raise WontedError(
                f'--kind cannot use "{column}={kind}". Give a column and one of'
                f' {", ".join(KIND_NAMES)} or auto, as in "Direction=angle".'
            )
    return kinds


def _cycle(given: Any) -> int | str | None:
    text = str(given).strip()
    try:
        rows = float(text)
    except ValueError:
        return None if text.casefold() in NONE else text
    if not (rows.is_integer() and rows >= 2):
        raise WontedError(
            f"--cycle cannot use {text}. Give the rows in one cycle, a whole number from 2,"
            " or the column that numbers the cycles."
        )
    return int(rows)


def _limits(old: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    """A new limit takes the place of one on the same side of the same channel."""
    limits = list(old) if given else []
    for text in given:
        if text.strip().casefold() in NONE:
            limits = []
            continue
        new = _limit(text)
        side = [x for x in limits if _limit(x).sign[0] == new.sign[0] != "="]
        limits = [
            x for x in limits if x not in side or not matching(_limit(x).column, [new.column])
        ]
        limits.append(text.strip())
    return tuple(dict.fromkeys(limits))


def _limit(text: str) -> Condition:
    try:
        if isinstance((limit := parse_condition(text)).value, float):
            return limit
    except WontedError:
        pass
    raise WontedError(
        f"--limit cannot use {text!r}. Give one comparison of a channel with a number,"
        ' such as "Bearing > 90", or none to take all limits away.'
    )
