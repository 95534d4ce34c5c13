"""Converting between units that differ by a prefix, as dashboards mix them in one column."""

import re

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


def factor(unit: str, wanted: str) -> float | None:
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
