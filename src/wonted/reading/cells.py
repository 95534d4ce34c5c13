"""What a cell holds: a number, however it is spelled and in whatever unit, or nothing."""

import math
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError
from wonted.reading.table import Table, matching

type Column = pd.Series[Any]

# What spreadsheets, databases and plant historians write where there is no value.
MISSING = (
    *("", "-", "--", "---", "–", "—", "?", "."),
    *("NA", "N/A", "n/a", "n.a.", "NULL", "null", "None", "<NA>", "NaT", "NaN", "nan", "NAN"),
    *("#N/A", "#NV", "#VALUE!", "#DIV/0!", "#REF!", "#NUM!", "\\N", "missing", "Error", "ERR"),
    *("Bad", "Bad Input", "No Data", "I/O Timeout", "Comm Fail", "Calc Failed", "Shutdown"),
)
NO_VALUE = {word.lower() for word in MISSING} | {"inf", "-inf", "infinity", "-infinity"}
SWITCHES = {
    **dict.fromkeys(("true", "on", "yes", "open", "running", "active", "wahr", "vrai"), 1.0),
    **dict.fromkeys(("false", "off", "no", "closed", "stopped", "inactive", "falsch", "faux"), 0.0),
}
# Cells that stand for a whole column, when its kind or its decimal mark is in question.
SAMPLE, FEW = 200, 12

PLAIN = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
GROUPED = {
    ".": r"^[+-]?[1-9][0-9]{0,2}([, '][0-9]{2,3})*[, '][0-9]{3}(\.[0-9]*)?$",
    ",": r"^[+-]?[1-9][0-9]{0,2}([. '][0-9]{3})+(,[0-9]*)?$",
}
AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
MILLIONS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}\1\d{3}")
SHOWS_NO_MARK = rf"^\D*({AMBIGUOUS.pattern}|\d\d?)?\D*$"
NUMBER = re.compile(
    r"(?P<lead>[+(-]?)[$€£]? ?(?P<digits>[\d.,][\d.,' ]*?(?:[eE][+-]?\d+)?)(?P<trail>[)-]?)"
    r" ?(?P<unit>(?:[%°$€£]|[^\W\d_])(?:[%°/]|[^\W\d_]|[23](?=/|$)){0,7})?"
)
LONGEST_NUMBER = 64
OTHER_MARK = {".": ",", ",": "."}
DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.(\d\d){1,2}\b")


def to_numbers(column: Column, decimal: str = ".") -> Floats:
    """The column as floats, NaN where a cell is no number. It may be a view: don't write to it."""
    return in_unit(column, decimal, None, None)[0]


def numbers_of(
    table: Table, name: str, channel: str, units: dict[str, str], identifiers: Collection[str] = ()
) -> Floats:
    """A channel's numbers from that column, in its unit. `units` gains that if it lacks it."""
    column, where = table.frame[name], f'"{channel}" in {table.source}'
    if column.dtype.kind not in "biuf" and matching(channel, identifiers):
        return map_text(column, identifier_number, float)
    numbers, unit = in_unit(column, table.decimal, units.get(channel), where)
    if unit is not None:
        units[channel] = unit
    return numbers


def identifier_number(cell: str) -> float:
    """A number to stand for an ID such as "B-017": the same in every file and every process."""
    if is_missing(cell):
        return math.nan
    return float(cell if re.match(PLAIN, cell) else zlib.crc32(cell.encode(errors="replace")))


def in_unit(
    column: Column, decimal: str, unit: str | None, where: str | None
) -> tuple[Floats, str | None]:
    """The column's numbers in `unit`, by default their commonest one; and the unit to keep.

    A unit that cannot be converted is an error about `where` or, if that is None, gives NaN.
    """
    if column.dtype.kind in "biuf":
        if isinstance(column.dtype, np.dtype):
            return column.to_numpy(np.float64), unit
        return column.to_numpy(np.float64, na_value=np.nan), unit
    numbers, codes, units = _quantities(to_text(column), decimal)
    if len(units) == 1:
        return numbers, unit
    counts = np.bincount(codes, minlength=len(units))
    counts -= np.bincount(codes[np.isnan(numbers)], minlength=len(units))
    # Among counts such as 3.36 K, a bare number is in ones. Elsewhere it only omits the unit.
    ones = counts[0] > 0 and COUNTS.keys() >= set(units)
    kept = unit
    if unit is None:
        unit = "" if ones else units[1 + counts[1:].argmax()]
        kept = unit if ones or 2 * counts[0] < counts.sum() else None
    factors = [unit_factor(own, unit) if own or ones else 1.0 for own in units]
    if where and None in factors:
        raise WontedError(
            f"{where} has numbers in {units[factors.index(None)] or 'no unit'} where its unit is"
            f" {unit or 'none'}, and only prefixes such as k and m are converted. Export it in"
            " one unit, or leave it out with --ignore."
        )
    if set(factors) != {1}:
        with np.errstate(over="ignore"):
            numbers *= np.array(factors, float)[codes]
    return numbers, kept


def _quantities(text: Any, decimal: str) -> tuple[Floats, Ints, list[str]]:
    """Each cell's number, the index of its unit, and the units. The first of them is empty."""
    cells = sample(text)
    decimal = decimal_mark(cells) or decimal_mark(decimal_sample(text)) or decimal
    codes, units, bare = np.zeros(len(text), np.intp), {"": 0}, text
    # Arrow takes the usual unit off and reads the plain numbers. Python reads what is left.
    usual = next(filter(None, (parse_cell(cell, decimal)[1] for cell in cells[:FEW])), None)
    if usual:
        written = next(c[-len(usual) :] for c in cells if parse_cell(c, decimal)[1] == usual)
        bare, ends = _without_unit(text, written)
        codes, units[usual] = ends.astype(np.intp), 1
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return np.array(bare.cast(pa.float64())), codes, list(units)
    bare = pc.utf8_rtrim_whitespace(bare) if usual else bare
    plain = bare if decimal == "." else pc.replace_substring(bare, ",", ".")
    if any(pc.any(pc.match_substring(bare, mark)).as_py() for mark in f" '{OTHER_MARK[decimal]}"):
        joined = pc.replace_substring(bare, OTHER_MARK[decimal], "")
        for mark, replacement in ((" ", ""), ("'", ""), (",", ".")):
            joined = pc.replace_substring(joined, mark, replacement)
        plain = pc.if_else(pc.match_substring_regex(bare, GROUPED[decimal]), joined, plain)
    easy = pc.match_substring_regex(plain, PLAIN)
    numbers = np.array(pc.if_else(easy, plain, None).cast(pa.float64()))
    hard = pc.invert(easy).fill_null(False)
    spellings = pc.dictionary_encode(text.filter(hard))
    parsed = [parse_cell(cell, decimal) for cell in spellings.dictionary.to_pylist()]
    rows, places = np.asarray(hard), np.asarray(spellings.indices)
    numbers[rows] = np.array([value for value, _ in parsed])[places]
    codes[rows] = np.array([units.setdefault(unit, len(units)) for _, unit in parsed])[places]
    return numbers, codes, list(units)


def _without_unit(text: Any, unit: str) -> tuple[Any, Bools]:
    """Arrow strings without the unit, and which had it. A space that all put before it goes too."""

    def cut(suffix: str) -> Any:
        binary = text.view(pa.large_binary())
        return pc.binary_slice(binary, 0, -len(suffix.encode())).view(text.type)

    ends = pc.ends_with(text, f" {unit}")
    if pc.all(ends).as_py():
        return cut(f" {unit}"), np.asarray(ends.fill_null(False))
    ends = pc.ends_with(text, unit).fill_null(False)
    return pc.if_else(ends, cut(unit), text), np.asarray(ends)


def holds_numbers(column: Column, decimal: str = ".") -> bool:
    """Whether it is a column of numbers, perhaps with holes and remarks, and not one of text."""
    if column.dtype.kind in "biufcmM":
        return column.dtype.kind in "biuf"
    filled = column.dropna()
    thinned = filled.iloc[:: len(filled) // (FEW * SAMPLE) + 1]
    cells = [cell for cell in sample(to_text(thinned)) if not is_missing(cell)]
    numeric = np.isfinite(to_numbers(pd.Series(cells, dtype=object), decimal))
    remarks = {cell for cell, number in zip(cells, numeric, strict=True) if not number}
    return 2 * numeric.sum() >= len(cells) or len(set(cells)) > 4 * len(remarks)


def to_text(column: Column) -> Any:
    """The column as one Arrow array of trimmed strings."""
    strings = column
    if not isinstance(column.dtype, pd.StringDtype):
        strings = column.astype(object).map(str, na_action="ignore").astype("string")
    text = pa.array(strings, pa.large_string(), from_pandas=True)
    whole = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return pc.utf8_trim_whitespace(whole)


def map_text(column: Column, function: Callable[[str], Any], dtype: type) -> NDArray[Any]:
    """The function of each cell's trimmed text. It is called once for each distinct one."""
    cells = to_text(column).fill_null("").dictionary_encode()
    results = [function(cell) for cell in cells.dictionary.to_pylist()]
    return np.array(results, dtype)[np.asarray(cells.indices)]


def sample(text: Any) -> list[str]:
    """Cells from all over an Arrow array of strings, none of them empty."""
    filled = np.flatnonzero(pc.not_equal(text, "").fill_null(False))
    return text.take(filled[:: len(filled) // SAMPLE + 1]).to_pylist()


def decimal_sample(text: Any) -> list[str]:
    """A sample that also has the rare cells which show the decimal mark, as 812 among 10.840."""
    if len(text) < SAMPLE:
        return sample(text)
    others = text.filter(pc.invert(pc.match_substring_regex(text, SHOWS_NO_MARK)))
    return sample(text) + sample(others) + sample(text.filter(pc.ends_with(text, "0")))


def is_missing(cell: str) -> bool:
    return cell.lower() in NO_VALUE


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return cell.lower() not in SWITCHES and any(
        not math.isnan(parse_cell(cell, m)[0]) for m in GROUPED
    )


def is_ambiguous(cell: str) -> bool:
    """Whether the cell's one mark could be a decimal one as well as group thousands."""
    return (found := _match_number(cell)) is not None and bool(AMBIGUOUS.fullmatch(found["digits"]))


def with_point(cell: str, decimal: str) -> str:
    """A number rewritten with a decimal point and no thousands marks. Other cells are unchanged."""
    if "," not in cell and (decimal == "." or "." not in cell):
        return cell
    value, unit = parse_cell(cell.strip(), decimal_mark([cell]) or decimal)
    return cell if math.isnan(value) else f"{value!r} {unit}".strip()


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells put before their decimals, or None if they don't tell."""
    numbers = [found["digits"] for cell in cells if (found := _match_number(cell))]
    votes: Counter[str] = Counter()
    for number in numbers:
        marks = re.sub(r"[^.,]", "", number)
        if marks and marks.count(marks[-1]) == 1 and not AMBIGUOUS.fullmatch(number):
            votes[marks[-1]] += 1
        elif MILLIONS.fullmatch(number):
            votes["." if "," in number else ","] += 1
    if votes:
        return max(votes, key=votes.__getitem__)
    # Whoever wrote 10.840 for 10.84 would have written 812.000, so beside 812 it is thousands.
    padded = next((n for n in numbers if AMBIGUOUS.fullmatch(n) and n.endswith("0")), None)
    if padded and any(len(number) == 3 and number.isdigit() for number in numbers):
        return "." if "," in padded else ","
    return None


def parse_cell(cell: str, decimal: str) -> tuple[float, str]:
    """The value of one cell, and the unit written after it."""
    found = _match_number(cell)
    if found is None:
        return SWITCHES.get(cell.lower(), math.nan), ""
    digits = found["digits"]
    if re.match(GROUPED[decimal], digits):
        digits = re.sub(rf"[^0-9{decimal}]", "", digits)
    digits = digits.replace(",", ".")
    if not re.match(PLAIN, digits):
        return math.nan, ""
    negative = found["lead"] in ("-", "(") or found["trail"] == "-"
    return -float(digits) if negative else float(digits), found["unit"] or ""


def _match_number(cell: str) -> re.Match[str] | None:
    if len(cell) > LONGEST_NUMBER:
        return None
    typed = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("\u2019", "'")
    return NUMBER.fullmatch(typed)


def usual_mark(separator: str, row: list[str]) -> str:
    """The likely decimal mark: a comma goes with semicolons, and with dates such as 31.01.2024."""
    regional = separator == ";" or (separator != "," and any(map(DOTTED_DATE.match, row)))
    return "," if regional else "."


def shown_mark(columns: Iterable[list[str]], usual: str) -> str | None:
    """The decimal mark of most columns that show one."""
    votes = Counter(filter(None, map(decimal_mark, columns)))
    return max(votes, key=lambda mark: (votes[mark], mark == usual), default=None)


def ambiguous_number(cells: list[str], separator: str, usual: str) -> str | None:
    """A cell whose unusual mark may be a decimal one, or may group thousands.

    Between commas there is none: a quoted "1,234" is how spreadsheets write thousands there.
    """
    ambiguous = (cell for cell in cells if OTHER_MARK[usual] in cell and is_ambiguous(cell))
    return None if separator == "," else next(ambiguous, None)


def ambiguity_error(where: str, cell: str, remedy: str) -> WontedError:
    mark = "point" if "." in cell else "comma"
    return WontedError(
        f"{where} has numbers such as {cell}, and nothing shows whether the {mark} marks decimals"
        f" or thousands. {remedy}"
    )


SI = {"": 0, "p": -12, "n": -9, "μ": -6, "u": -6, "m": -3, "c": -2, "d": -1, "h": 2}
SI |= {"k": 3, "K": 3, "M": 6, "G": 9, "T": 12, "P": 15}
PREFIXES = {prefix: 10.0**power for prefix, power in SI.items()}
PREFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", 1)}
# Only these take a prefix, so that mph and kph are not milli- and kilo- of one thing.
SYMBOLS = "W|Wh|VA|VAh|[Vv][Aa][Rr]h?|V|A|Ah|Ω|[Oo]hm|S|F|H|T|Hz|Pa|bar|N|Nm|J|g|t|m|l|L|s|mol"
SYMBOLS += "|Sv|Gy|lx|lm|eV|B|Bps|b|bits?|bps|ops"
PREFIXED = re.compile(rf"({'|'.join(PREFIXES)})({SYMBOLS})([23]?)")
SECONDS = {"sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
SECONDS |= {"d": 86_400, "day": 86_400, "week": 604_800, "year": 31_557_600}
# Counts are shortened by a prefix alone: 840, then 3.36 K.
COUNTS = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "Tri": 1e12}


def unit_factor(unit: str, wanted: str) -> float | None:
    """How many of `wanted` make one `unit`; None if they differ by more than a prefix."""
    if unit in COUNTS and wanted in COUNTS:
        return COUNTS[unit] / COUNTS[wanted]
    (base, size), (wanted_base, wanted_size) = _in_base(unit), _in_base(wanted)
    return size / wanted_size if base == wanted_base else None


def _in_base(unit: str) -> tuple[str, float]:
    """The unit without its prefixes, and how many of those it is: km/h gives m/s and 0.28."""
    if "/" in unit:
        (above, times), (below, over) = map(_in_base, unit.rsplit("/", 1))
        return f"{above}/{below}", times / over
    if seconds := SECONDS.get(unit.removesuffix("s") if len(unit) > 2 else unit):
        return "s", seconds
    if found := PREFIXED.fullmatch(unit):
        return found[2].replace("L", "l") + found[3], PREFIXES[found[1]] ** int(found[3] or 1)
    return unit.lower(), 1
