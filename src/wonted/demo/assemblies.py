"""Photos of generated assemblies, built right or with one error in a known place.

The controller lies in a fixture, the bracket lies anywhere at any angle, and the tablets lie loose.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from wonted.demo.parts import BELT, SIDE, exposed

type Colour = tuple[int, int, int]
BLACK, STEEL, WHITE = (30, 30, 33), (205, 207, 212), (232, 230, 222)
RED, BLUE, YELLOW = (200, 45, 40), (45, 85, 195), (225, 190, 45)
# The errors that each assembly can have.
ERRORS = {
    "controller": ("missing", "extra", "moved", "colour", "swapped"),
    "bracket": ("missing", "extra", "moved", "colour", "swapped"),
    "tablets": ("missing", "extra", "colour"),
}
# Drawn at this many times the size, for smooth edges.
FINENESS = 2


@dataclass(frozen=True)
class Component:
    shape: Literal["block", "disc", "screw"]
    place: complex
    """From the middle of the assembly, in pixels."""
    size: complex
    colour: Colour


@dataclass(frozen=True)
class Design:
    base: Component
    components: tuple[Component, ...]
    """The first two differ only in their colour."""
    vacant: tuple[complex, ...]


CONTROLLER = Design(
    Component("block", 0, 380 + 300j, (24, 112, 66)),
    (
        Component("disc", -140 - 100j, 24 + 24j, RED),
        Component("disc", -95 - 100j, 24 + 24j, BLUE),
        Component("block", 10 - 5j, 76 + 76j, BLACK),
        Component("disc", 135 - 85j, 40 + 40j, STEEL),
        Component("disc", 135 - 15j, 40 + 40j, STEEL),
        *(Component("block", -125 + y * 1j, 40 + 15j, (210, 180, 130)) for y in (-35, 5, 45)),
        *(Component("block", x + 112j, 12 + 28j, STEEL) for x in range(-100, 101, 40)),
    ),
    (-20 - 100j, 55 - 100j, 130 + 60j),
)
BRACKET = Design(
    Component("block", 0, 290 + 150j, (140, 144, 152)),
    (
        Component("block", -50 - 40j, 22 + 36j, RED),
        Component("block", -5 - 40j, 22 + 36j, BLUE),
        Component("disc", 55 + 25j, 44 + 44j, BLACK),
        *(Component("screw", x + y, 26 + 26j, STEEL) for x in (-115, 115) for y in (-45j, 45j)),
    ),
    (-55 + 35j, 55 - 42j),
)


def assembly(kind: str, seed: int, error: str | None = None) -> Image.Image:
    """One assembly under a camera. The seed sets how it lies, and which component is wrong."""
    return staged(kind, seed, error)[0]


def assemblies(kind: str, count: int, seed: int = 0, error: str | None = None) -> list[Image.Image]:
    """That many, with the seeds from `seed` up."""
    return [assembly(kind, seed + index, error) for index in range(count)]


def staged(
    kind: str, seed: int, error: str | None = None, angle: float | None = None
) -> tuple[Image.Image, tuple[int, int]]:
    """The photo, and the x and y in it of the component that is, or would be, wrong."""
    random = np.random.default_rng([list(ERRORS).index(kind), seed])
    design = {"controller": CONTROLLER, "bracket": BRACKET}.get(kind) or _tablets(random)
    most_turn, most_shift = (180, 35) if kind == "bracket" else (1.5, 5)
    turn, shift = random.uniform(-most_turn, most_turn), random.uniform(-most_shift, most_shift, 2)
    turn = turn if angle is None else angle
    components, place = _built(design, error, random.spawn(1)[0])

    canvas = Image.new("RGB", (FINENESS * SIDE,) * 2, BELT)
    pen = ImageDraw.Draw(canvas)
    for component in (design.base, *components):
        _draw(pen, component, random)
    posed = canvas.rotate(-turn, translate=tuple(FINENESS * shift), fillcolor=BELT)
    place = place * np.exp(1j * np.radians(turn)) + complex(*shift + SIDE / 2)
    return exposed(posed.reduce(FINENESS), random), (round(place.real), round(place.imag))


def _tablets(random: Generator) -> Design:
    places: list[complex] = []
    while len(places) < 7:
        place = complex(*random.uniform(-170, 170, 2))
        if all(abs(place - other) > 56 for other in places):
            places.append(place)
    tablets = tuple(Component("disc", place, 52 + 52j, WHITE) for place in places[1:])
    return Design(Component("block", 0, 0, BELT), tablets, (places[0],))


def _built(design: Design, error: str | None, random: Generator) -> tuple[list[Component], complex]:
    """The components, with one error among them, and its place."""
    built = list(design.components)
    which = random.integers(2 if error == "swapped" else len(built))
    one = built[which]
    if error == "missing":
        del built[which]
    elif error == "extra":
        built.append(one := replace(one, place=random.choice(design.vacant)))
    elif error == "moved":
        built[which] = replace(one, place=one.place - 20j * np.sign(one.place.imag))
    elif error == "colour":
        built[which] = replace(one, colour=YELLOW)
    elif error == "swapped":
        built[:2] = replace(built[0], place=built[1].place), replace(built[1], place=built[0].place)
    return built, one.place


def _draw(pen: ImageDraw.ImageDraw, component: Component, random: Generator) -> None:
    """With the play and the shade that a good component has."""
    middle = FINENESS * (component.place + complex(*random.uniform(-1.5, 1.5, 2) + SIDE / 2))
    half = FINENESS * component.size / 2
    shade = np.multiply(component.colour, random.normal(1, 0.025))
    face, edge = (tuple((shade * light).clip(0, 255).astype(int)) for light in (1, 0.65))
    box = [(corner.real, corner.imag) for corner in (middle - half, middle + half)]
    if component.shape == "block":
        pen.rounded_rectangle(box, 8, face, edge if component.size else None, 3)
    else:
        pen.ellipse(box, face, edge, 3)
    if component.shape == "screw":
        slot = 0.8 * half.real * np.exp(1j * random.uniform(0, np.pi))
        pen.line([(end.real, end.imag) for end in (middle - slot, middle + slot)], edge, 7)
