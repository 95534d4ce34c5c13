"""Why a channel alarmed, in plain words."""

import math

from wonted.series.checks.protocol import Cause
from wonted.series.evidence import Evidence
from wonted.series.profile import ChannelKind, Profile

# In taught spreads: how far past the taught range is worth saying, and how far off the mean.
BEYOND = 0.25
OFF_CENTRE = 1.0
# How many times rougher or smoother than taught is worth saying.
ROUGHER = 1.5
# In taught spreads: what rounding leaves of a zero.
NOTHING = 1e-6


def reason(evidence: Evidence, profile: Profile, channel: int, partner: str | None) -> str:
    """`partner` is the channel that this one moved with when taught, if any."""
    cause = evidence.cause
    if cause is Cause.STUCK:
        frozen = figures(evidence.frozen, profile.scale[channel])
        return f"stuck at {frozen}, though it kept moving when taught"
    if cause is Cause.SWITCHING:
        return "switches on and off far more often than taught"
    if outside := _outside(evidence, profile, channel):
        return outside
    if cause is Cause.RELATION:
        return f"no longer moves with {partner}"
    if cause is Cause.TIME_OF_DAY:
        return f"{_within(evidence, profile, channel)}, but not at this time of day"
    return _inside(evidence, profile, channel)


def figures(value: float, spread: float) -> str:
    """A value with as many digits as it takes to show a change of `spread`, and two at least."""
    if abs(value) < NOTHING * spread:
        return "0"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) + 1
    digits = min(max(digits, 2), 15)
    return f"{float(f'{value:.{digits}g}'):,.15g}"


def _outside(evidence: Evidence, profile: Profile, c: int) -> str | None:
    scale, low, high = (float(array[c]) for array in (profile.scale, profile.low, profile.high))
    least, most, kind = float(evidence.low), float(evidence.high), profile.kind[c]
    over, under = most - high, low - least
    if max(over, under) <= scale * (profile.slack[c] if kind == ChannelKind.CONSTANT else BEYOND):
        return None
    if kind == ChannelKind.CONSTANT:  # it has no spread to round by
        scale = scale * float(profile.slack[c]) if high else max(over, under) / 10
    seen = figures(most if over > under else least, scale)
    ends = figures(low, scale), figures(high, scale)
    taught = f" {'or' if kind == ChannelKind.ON_OFF else 'to'} ".join(ends)
    if kind == ChannelKind.CONSTANT and ends[0] == ends[1]:
        taught = f"a constant {ends[0]}"
    if profile.total[c]:
        pace = "faster" if over > under else "slower"
        return f"rises {pace} than taught, {seen} a row against {taught}"
    if profile.memory[c]:
        move = "rose" if over > under else "fell"
        return f"{move} faster than taught, {seen} from its recent level against {taught}"
    if min(over, under) > max(BEYOND * scale, max(over, under) / 3):
        swing = f"{figures(least, scale)} to {figures(most, scale)}"
        return f"swings wider than taught, {swing} against {taught}"
    return f"{'higher' if over > under else 'lower'} than taught, {seen} against {taught}"


def _inside(evidence: Evidence, profile: Profile, c: int) -> str:
    if evidence.cause is Cause.NEW_VALUE:
        return "at a value that it never had when taught"
    mean, jitter = evidence.total / evidence.rows, math.sqrt(evidence.travel / evidence.rows)
    if profile.kind[c] == ChannelKind.ON_OFF and not profile.total[c]:
        return _switching((jitter / profile.jitter[c]) ** 2)
    within = _within(evidence, profile, c)
    if jitter > ROUGHER * profile.jitter[c]:
        return f"{within}, but changes more abruptly"
    if abs(mean) > OFF_CENTRE and not profile.memory[c]:
        return f"{within}, but stays {'high' if mean > 0 else 'low'} in it"
    if jitter < profile.jitter[c] / ROUGHER:
        return f"{within}, but steadier than taught"
    return f"{within}, but in a pattern that was not taught"


def _switching(times_as_often: float) -> str:
    if 1 / ROUGHER <= times_as_often <= ROUGHER:
        return "switches in a rhythm that was not taught"
    return f"switches {'more' if times_as_often > 1 else 'less'} often than taught"


def _within(evidence: Evidence, profile: Profile, c: int) -> str:
    if profile.memory[c]:
        return "wanders no faster than taught"
    ends = (figures(end, profile.scale[c]) for end in (evidence.low, evidence.high))
    seen = " to ".join(dict.fromkeys(ends))
    place = (
        "within" if profile.low[c] <= evidence.low and evidence.high <= profile.high[c] else "near"
    )
    return f"{f'rises {seen} a row' if profile.total[c] else seen}, {place} its taught range"
