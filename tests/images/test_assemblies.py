"""Familiar things in the wrong place, colour or number, and parts that lie anyhow."""

from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.images.conftest import RESOLUTION, encloses
from wonted import Detector, scan
from wonted.demo.assemblies import ERRORS, assemblies, assembly, staged
from wonted.demo.parts import BELT, exposed

WORDS = {"missing": "Missing", "extra": "Extra", "moved": "Moved"}
# Loose pieces need more photos and patches, as they lie differently in each.
LESSONS = {"controller": (5, RESOLUTION), "bracket": (6, RESOLUTION), "tablets": (10, 168)}
good = cache(assemblies)


@pytest.fixture(scope="module")
def line():
    """The detector, and what `learn` said of each assembly."""
    detector = Detector()
    receipts = {
        kind: detector.learn(kind, good(kind, count), resolution=resolution)
        for kind, (count, resolution) in LESSONS.items()
    }
    return detector, {kind: " ".join(one.notes[kind]) for kind, one in receipts.items()}


@pytest.mark.parametrize("kind", ERRORS)
def test_good_assemblies_pass(line, kind):
    assert not line[0].check(good(kind, 4, 100), kind).alarms.any()


@pytest.mark.parametrize(("kind", "error"), [(k, e) for k in ERRORS for e in ERRORS[k]])
def test_an_error_is_caught_named_and_boxed_on_the_original(line, kind, error):
    photo, place = staged(kind, 100, error)
    [incident] = line[0].check(photo, kind).incidents
    assert incident.reason.startswith(WORDS.get(error, "Wrong colour"))
    assert any(encloses(box, *place, slack=12) for box in incident.boxes)


def test_learn_says_what_holds_for_each_product(line):
    _, notes = line
    assert "missing parts, extra or moved parts, wrong colours" in notes["controller"]
    assert "found anywhere" not in notes["controller"] + notes["tablets"]
    assert "found anywhere in a photo, at any angle" in notes["bracket"]
    assert "number of loose pieces" in notes["tablets"]
    assert "no fixed layout" in notes["tablets"]


@pytest.mark.parametrize("kind", ERRORS)
def test_an_empty_fixture_alarms(line, kind):
    empty = exposed(Image.new("RGB", (448, 448), BELT), np.random.default_rng(0))
    [incident] = line[0].check(empty, kind).incidents
    assert incident.reason.startswith("Missing part: nothing")


def test_a_whole_part_in_another_colour_alarms(line):
    _, green, blue = assembly("controller", 100).split()
    [incident] = line[0].check(Image.merge("RGB", (green, green, blue)), "controller").incidents
    assert incident.reason.startswith("Wrong colour")


def test_a_part_that_may_lean_must_not_be_upside_down(teach):
    leaning = [staged("bracket", seed, angle=12 * seed - 30)[0] for seed in range(6)]
    detector, notes = teach(leaning)
    assert "of its usual angle" in notes
    photos = [staged("bracket", 100, angle=angle)[0] for angle in (20, 200)]
    assert detector.check(photos).alarms.tolist() == [False, True]


def test_a_mask_follows_the_part(teach):
    def stamped(seed):
        """With a code on the component that this seed would get wrong."""
        photo, place = staged("bracket", 100, angle=70 * seed)
        colour = tuple(np.random.default_rng(seed).integers(255, size=3))
        ImageDraw.Draw(photo).circle(place, 12, colour)
        return photo, place

    mask = Image.new("L", (448, 448))
    ImageDraw.Draw(mask).circle(stamped(0)[1], 28, "white")
    detector, _ = teach([stamped(0)[0], *good("bracket", 5)], mask=mask)
    detector.learn("part", good("bracket", 2, 50), mask=mask)
    photos = [stamped(1)[0], stamped(3)[0], assembly("bracket", 101, "swapped")]
    assert detector.check(photos).alarms.tolist() == [False, False, True]


def test_a_wrong_assembly_in_the_lesson_is_named_and_not_learned(teach):
    detector, notes = teach([*good("controller", 6), assembly("controller", 100, "missing")])
    assert "perhaps defective: image 6." in notes
    assert detector.check(assembly("controller", 100, "missing")).alarms.all()


def test_a_lone_colour_in_the_lesson_is_named_but_kept(teach):
    detector, notes = teach([*good("controller", 6), assembly("controller", 100, "colour")])
    assert "Taught, but unlike the other photos and perhaps defective: image 6." in notes
    assert not detector.check(assembly("controller", 100, "colour")).alarms.any()


def test_a_scan_finds_a_missing_component():
    photos = [*good("bracket", 6), assembly("bracket", 100, "missing")]
    assert np.flatnonzero(scan(photos, resolution=RESOLUTION).alarms).tolist() == [6]
