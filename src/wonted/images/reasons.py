"""In words: what a task looks for, and what it saw in a photo that alarms, and where."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wonted.arrays import Bools, Floats
from wonted.images.camera import Camera
from wonted.images.heat import grown, regions
from wonted.images.logical import Count, Criterion, Layout, Miniature, lab
from wonted.images.statistics import SURFACE, Statistics, resized
from wonted.images.view import Frame, View
from wonted.phrases import counted, listed

DIRECTIONS = (
    "right",
    "bottom right",
    "bottom",
    "bottom left",
    "left",
    "top left",
    "top",
    "top right",
)
# Within this share of the photo from its centre.
MIDDLE = 0.15
MOST_REGIONS = 6
# Shares of the photo. A whole part is miscoloured if much has changed colour, and little has gone.
MUCH, LITTLE = 0.2, 0.03
# In CIELAB, a plain difference of colour; and how many times another one must be to outweigh it.
DIFFERENT, OUTWEIGHS = 10, 2.5
# Two amounts are comparable from this ratio: what came and what went, or two statistics.
COMPARABLE = 0.5
# Something has gone tidily if that is this share of what changed.
TIDY = 0.75
# Something new is a flaw, and no stray component, if its patches are this unusual, or alarm
# nearly as much as its place does.
UNFAMILIAR = 1.3


KINDS = MISSING, EXTRA, MOVED, WRONG_COLOUR, SURFACE_DEFECT, CAMERA = (
    "Missing part",
    "Extra part",
    "Moved part",
    "Wrong colour",
    "Surface defect",
    "Camera",
)
LOOKED_FOR = {
    SURFACE: "surface defects",
    "presence": "missing parts",
    "position": "extra or moved parts",
    "colour": "wrong colours",
    "count": "the number of loose pieces",
}


@dataclass(frozen=True)
class Finding:
    kind: str
    """One of `KINDS`."""
    reason: str
    place: tuple[float, float] = (0.5, 0.5)
    """In shares of the frame's width and height."""


def describe(view: View, statistics: Collection[str]) -> list[str]:
    """Sentences on how a task's photos will be judged."""
    notes = []
    if view.locator:
        arc = np.ptp(view.locator.turns)
        turned = "at any angle" if arc >= 360 else f"within {arc / 2:.0f}° of its usual angle"
        notes.append(f"The part is found anywhere in a photo, {turned}, and judged in one pose.")
    notes.append(
        f"Looks for {listed(LOOKED_FOR[name] for name in LOOKED_FOR if name in statistics)}."
    )
    if "position" not in statistics:
        notes[-1] += " These photos show no fixed layout, so a misplaced part may pass."
    return notes


def explain(
    heats: Statistics, frame: Frame, camera: Camera, criteria: Sequence[Criterion]
) -> Finding:
    """Why a photo alarms, from its statistics in units of their limits."""
    if change := camera.change(frame.pixels):
        advice = "Check the camera and the light before the part."
        return Finding(CAMERA, f"The whole picture {change} than the good photos. {advice}")
    seen = Miniature.of(frame, camera)
    layout = next((criterion for criterion in criteria if isinstance(criterion, Layout)), None)
    local = {
        name: resized(heat, seen.visible.shape) for name, heat in heats.items() if name != "count"
    }
    heat = np.max(list(local.values()), axis=0)
    for count in (
        criterion
        for criterion in criteria
        if isinstance(criterion, Count) and heats["count"].max() >= 1
    ):
        surplus = count.surplus(seen)
        gone = not layout or np.mean(local.get("presence", heat) >= 1) > LITTLE
        if gone and count.amounts[0] + surplus < Count.limits["count"][0]:
            return Finding(MISSING, f"{MISSING}: nothing stands out from the background.")
        if not (layout and heat.max() >= 1 and surplus < 0):  # or the layout can say which piece
            kind, way = (MISSING, "fewer") if surplus < 0 else (EXTRA, "more")
            pieces = counted(max(round(abs(surplus)), 1), "piece")
            return Finding(kind, f"{kind}: about {pieces} {way} than in the good photos.")

    hot = heat >= min(1, float(heat.max()))
    found = sorted(regions(grown(hot, 2)), key=lambda region: -float(heat[region].max()))
    worst = {name: float(values[found[0]].max()) for name, values in local.items()}
    expected = lab(layout.expected(seen)) if layout else None
    changes = [_Change.of(region, seen.lab, expected) for region in found[:MOST_REGIONS]]
    kind = _kind(worst, changes)
    recoloured = len(changes[0].recoloured) if changes[0] else np.sum(local.get("colour", 0) >= 1)
    if recoloured > MUCH * heat.size and np.mean(local.get("presence", 0) >= 1) < LITTLE:
        return Finding(WRONG_COLOUR, f"{WRONG_COLOUR} over much of the photo.")
    if hot.mean() > 0.5:
        return Finding(kind, "Most of the photo is unlike the good ones.")
    # The hottest spot, and not the middle of a box, which for a broken rim is the part's own.
    _, _, _, spot = cv2.minMaxLoc(cv2.blur(heat * found[0], (5, 5)))
    x, y = np.add(spot, 0.5) / heat.shape[::-1]
    others = len(found) - (2 if kind == MOVED else 1)
    more = f", and {counted(others, 'other region')}" if others > 0 else ""
    return Finding(kind, f"{kind} {place_in_words(*frame.onto_photo @ (x, y, 1))}{more}.", (x, y))


def place_in_words(x: float, y: float) -> str:
    """From shares of the photo's width and height."""
    offset = complex(x - 0.5, y - 0.5)
    if abs(offset) < MIDDLE:
        return "in the middle"
    return f"at the {DIRECTIONS[round(np.angle(offset, deg=True) / 45) % 8]}"


@dataclass(frozen=True, eq=False)
class _Change:
    """The colours [pixels, 3] in a region that stood out from its surroundings, or now do."""

    gone: Floats
    come: Floats
    recoloured: Floats

    @classmethod
    def of(cls, region: Bools, actual: Floats, expected: Floats | None) -> _Change | None:
        if expected is None:
            return None
        ring = grown(region, 3) & ~region
        ground = np.median(expected[ring if ring.any() else region], axis=0)
        then, now = expected[region], actual[region]
        stood, stands, differs = np.linalg.norm([then - ground, now - ground, now - then], axis=2)
        changed = differs > max(DIFFERENT, np.quantile(differs, 0.9) / 2)
        gone, come = changed & (stood > OUTWEIGHS * stands), changed & (stands > OUTWEIGHS * stood)
        return cls(then[gone], now[come], now[changed & ~gone & ~come])


def _kind(worst: dict[str, float], changes: Sequence[_Change | None]) -> str:
    """The kind of error in the worst region, from its heats and the changes in all regions."""
    first, colour = changes[0], worst.get("colour", 0)
    if colour >= max(1, COMPARABLE * max(worst.values())):
        return WRONG_COLOUR
    if first is None or max(worst.get("presence", 0), worst.get("position", 0)) < 1:
        return SURFACE_DEFECT
    gone = np.concatenate([change.gone for change in changes if change])
    come = np.concatenate([change.come for change in changes if change])
    pixels = {MISSING: len(first.gone), EXTRA: len(first.come), WRONG_COLOUR: len(first.recoloured)}
    kind = max(pixels, key=pixels.__getitem__)
    fewer, more = sorted([len(gone), len(come)])
    comparable = fewer > COMPARABLE * max(more, 2 * pixels[WRONG_COLOUR])
    if comparable and np.linalg.norm(np.median(gone, 0) - np.median(come, 0)) < 2 * DIFFERENT:
        kind, pixels = MOVED, {MOVED: fewer}
    # Damage also takes edges away and shifts glints, but untidily, and leaves new patches.
    tidy = kind in (MISSING, MOVED) and pixels[kind] > TIDY * sum(pixels.values())
    rival = worst.get("presence", 0) if tidy else colour
    unfamiliar = np.clip(worst.get("position", 0) / 1.5, 1, UNFAMILIAR)
    return SURFACE_DEFECT if worst[SURFACE] >= max(unfamiliar, rival) else kind
