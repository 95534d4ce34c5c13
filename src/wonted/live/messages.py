"""Messages as gateways write them: JSON of any shape, Influx line protocol, or a bare value.

No gateway has a reader of its own. Every value in a message has a path, made of the topic's levels
and the keys above it, and belongs to the channel whose name is the longest end of that path.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from wonted.errors import WontedError
from wonted.phrases import listed
from wonted.reading.cells import SWITCHES, is_number
from wonted.reading.table import check_shape

type Path = tuple[str, ...]

# What gateways call the parts of an object that is one tag's value.
VALUE_KEYS = ("value", "val", "v")
NAME_KEYS = ("name", "tag", "tagname", "id", "key")
QUALITY_KEYS = ("quality", "q", "status", "statuscode")
TIME_KEYS = ("time", "timestamp", "ts", "t", "datetime", "sourcetimestamp")
# Under these, a tag's number is the code of a failure.
ERROR_KEYS = ("error", "errors")
NO_TIME = object()

ESCAPED = r"(?:[^\\,= ]|\\.)+"
FIELD = re.compile(rf'({ESCAPED})=("(?:[^"\\]|\\.)*"|[^, "]+)')
LINE = re.compile(
    rf"(?P<name>(?:[^\\, ]|\\.)+)(?P<tags>(?:,{ESCAPED}={ESCAPED})*)"
    rf" (?P<fields>{FIELD.pattern}(?:,{FIELD.pattern})*)(?: (?P<time>-?\d{{1,19}}))?"
)


@dataclass
class Record:
    """The values of one moment."""

    values: dict[Path, Any] = field(default_factory=dict)
    time: Any = NO_TIME
    """Not yet parsed."""
    row: Any = None
    """The message itself, if it is plain rows such as `Stream.push` takes."""

    @classmethod
    def of_row(cls, row: Any) -> Record:
        return cls({(k,): v for k, v in row.items()} if isinstance(row, dict) else {}, row=row)

    @property
    def labels(self) -> Iterator[str]:
        """Its texts, one of which may name the machine."""
        return (value for value in self.values.values() if isinstance(value, str))


def records(payload: bytes | str, name_key: str | None = None) -> list[Record]:
    """`name_key` is one more key that names a tag, as the column of a task's `--pivot` does."""
    try:
        message = from_json(payload)
    except ValueError as error:
        text = payload if isinstance(payload, str) else payload.decode("utf-8", "replace")
        if text.lstrip().startswith(("{", "[")):
            raise WontedError(f"Invalid JSON: {error}. Check the sender.") from None
        return _from_text(text.strip())
    return records_in(message, name_key)


def records_in(message: Any, name_key: str | None) -> list[Record]:
    """The records of a message that has been parsed."""
    if isinstance(message, dict):
        check_shape("The message", 1, len(message))
    if isinstance(message, list) and not any(isinstance(item, dict) for item in message):
        return [Record.of_row(message)]
    names = NAME_KEYS if name_key is None else (folded(name_key), *NAME_KEYS)
    found = [Record()]
    _walk(message, (), found[0], found, names)
    if isinstance(message, dict) and not any(map(_holds_objects, message.values())):
        found[0].row = message
    # What only wraps other records has no number of its own.
    numbers = (v for v in found[0].values.values() if isinstance(v, int | float))
    return found[1:] if len(found) > 1 and all(v == found[0].time for v in numbers) else found


def is_line_protocol(line: str) -> bool:
    return LINE.fullmatch(line.strip()) is not None


@lru_cache(2**16)
def folded(name: str) -> str:
    """So that Motor Temp, motor_temp and motor/temp are one name, but pump 1/1 is not pump 11."""
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\s_./:-]+", " ", name)).casefold()


class Names:
    """Finds which of some names a path ends in."""

    def __init__(self, names: Sequence[str], aliases: Mapping[str, str] | None = None) -> None:
        self._exact = {**(aliases or {}), **{name: name for name in names}}
        self._folded = {folded(spelling): name for spelling, name in self._exact.items()}

    def ending(self, path: Path) -> str | None:
        for first in range(len(path)):
            end = "/".join(path[first:])
            if name := self._exact.get(end) or self._folded.get(folded(end)):
                return name
        return None

    def within(self, path: Path) -> str | None:
        """The name that ends latest in the path."""
        return next(filter(None, (self.ending(path[:n]) for n in range(len(path), 0, -1))), None)


def cells_of(record: Record, topic: Path, names: Names) -> dict[str, Any]:
    """The record's value for each of the names that it has one for."""
    paths: dict[str, Path] = {}
    for path in record.values:
        whole = topic + path
        name = names.ending(whole[:-1]) if path and folded(path[-1]) in VALUE_KEYS else None
        if (name := name or names.ending(whole)) is None:
            continue
        rival = paths.get(name)
        if rival is None or _rank(record, path) < _rank(record, rival):
            paths[name] = path
        elif _rank(record, path) == _rank(record, rival):
            both = listed(".".join(each) for each in (rival, path))
            raise WontedError(f'Two values could be "{name}": {both}. Teach it by its full name.')
    return {name: record.values[path] for name, path in paths.items()}


def _rank(record: Record, path: Path) -> tuple[bool, int]:
    """A number comes before a text of the same name, and an outer value before an inner one."""
    return not isinstance(record.values[path], int | float), len(path)


def _holds_objects(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict) for item in items)


def _walk(node: Any, path: Path, record: Record, found: list[Record], names: Path) -> None:
    """Put the node's values into `record`, or into new ones where they are of other moments."""
    if isinstance(node, list):
        for item in node:
            if isinstance(item, dict):
                own = record
                if not _tag_name(item, _keys(item), names):  # a row, or a metric of a batch
                    labels = {p: v for p, v in record.values.items() if isinstance(v, str)}
                    found.append(own := Record(labels, record.time))
                _walk(item, path, own, found, names)
        return
    if not isinstance(node, dict):
        record.values[path] = None if path[-2:-1] and path[-2] in ERROR_KEYS else node
        return
    keys = _keys(node)
    if (time_key := _first(keys, TIME_KEYS)) and not _holds_objects(node[time_key]):
        if record.time is not NO_TIME and record.time != node[time_key]:
            labels = {p: v for p, v in record.values.items() if isinstance(v, str)}
            found.append(record := Record(labels))
        record.time = node[time_key]
    value_key = _first(keys, VALUE_KEYS)
    if tag := _tag_name(node, keys, names):
        record.values[(*path, *re.split(r"[./]", tag))] = _if_good(node, keys)
    # Plain values first, as the records of a list take over the texts around it.
    for key in sorted(node, key=lambda key: isinstance(node[key], list)):
        if key == value_key and not isinstance(node[key], dict | list):
            record.values[(*path, key)] = _if_good(node, keys)
        else:
            _walk(node[key], (*path, key), record, found, names)
    if tag and path:  # its name and value were keys of this object alone
        for key in node:
            record.values.pop((*path, key), None)


def _keys(node: Mapping[str, Any]) -> dict[str, str]:
    return {folded(key): key for key in node}


def _first(keys: Mapping[str, str], wanted: Path) -> str | None:
    return next((keys[key] for key in wanted if key in keys), None)


def _tag_name(node: Mapping[str, Any], keys: Mapping[str, str], names: Path) -> str | None:
    """The name in an object such as {"name": "flow", "value": 1.5}."""
    name_key, value_key = _first(keys, names), _first(keys, VALUE_KEYS + ERROR_KEYS)
    if name_key is None or value_key is None or isinstance(node[value_key], dict | list):
        return None
    return node[name_key] if isinstance(node[name_key], str) else None


def _if_good(node: Mapping[str, Any], keys: Mapping[str, str]) -> Any:
    """An object's value, or None if it says that the value is bad."""
    value_key, quality_key = _first(keys, VALUE_KEYS), _first(keys, QUALITY_KEYS)
    quality = node[quality_key] if quality_key else None
    bad = quality is False or str(quality).lower().startswith(("bad", "uncertain"))
    return None if bad or value_key is None else node[value_key]


def _from_text(text: str) -> list[Record]:
    if is_number(text) or text.lower() in SWITCHES or re.fullmatch(r"[\w/#-]{0,32}", text):
        return [Record({(): text})]
    found = []
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("#"):
            continue
        if (parts := LINE.fullmatch(line)) is None:
            raise WontedError("It is not JSON, Influx line protocol or a number. Check the sender.")
        name = _unescaped(parts["name"])
        values: dict[Path, Any] = {("measurement",): name}
        for key, text in FIELD.findall(parts["tags"]):
            values["tags", _unescaped(key)] = _unescaped(text)
        for key, text in FIELD.findall(parts["fields"]):
            values[name, _unescaped(key)] = _field(text)
        found.append(Record(values, int(parts["time"]) if parts["time"] else NO_TIME))
    return found


def _unescaped(text: str) -> str:
    return re.sub(r'\\([\\,=" ])', r"\1", text)


def _field(text: str) -> Any:
    if text.startswith('"'):
        return _unescaped(text[1:-1])
    if text.lower() in ("t", "true", "f", "false"):
        return text[0] in "tT"
    try:
        return float(text.rstrip("iu"))
    except ValueError:
        raise WontedError(
            f"{text} is no value of Influx line protocol. Check the sender."
        ) from None
