"""The two kinds of lesson, and known faults."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ImageDraw

from wonted import Detector
from wonted.demo.assemblies import assemblies, assembly
from wonted.demo.parts import photograph
from wonted.errors import WontedError
from wonted.methods.embedding.backbone import Network


def marked(seed, defect=None):
    """A good washer from a batch that carries a maker's mark."""
    photo = photograph("washer", seed, defect)
    ImageDraw.Draw(photo).text((224, 95), "A7", (40, 60, 160), anchor="mm", font_size=44)
    return photo


@pytest.fixture
def detector(plant):
    plant.copy_to(own := Detector(), ["washer"])
    return own


def roles(detector, task):
    return [lesson.role for lesson in detector.lessons(task)]


def test_the_baseline_is_the_same_whichever_lesson_came_first(plant, parts, teach):
    photos, new = parts("washer", 6), [*parts("washer", 2, 20), photograph("washer", 30, "hole")]
    together = plant.check(new, "washer").scores
    detector, _ = teach(photos[5])
    detector.learn("part", photos[:5])
    assert_array_equal(detector.check(new).scores, together)
    detector.undo("part", 1)
    detector.learn("part", photos[5], role="baseline")
    assert_array_equal(detector.check(new).scores, together)


def test_a_new_shot_after_nearly_identical_ones_raises_no_good_score(teach, parts):
    [first, *_] = parts("washer", 6)
    shots = np.random.default_rng(0).normal(first, 0.5, (6, 448, 448, 3)).clip(0, 255).astype("u1")
    detector, _ = teach(shots[:4])
    before = detector.check(shots[4:]).scores
    detector.learn("part", first.resize(first.size, box=(1, 1, 447, 447)).point(lambda v: 0.97 * v))
    assert (detector.check(shots[4:]).scores <= 1.05 * before).all()


def test_a_correction_excuses_its_mark_and_nothing_else(detector, parts, monkeypatch):
    others = [*parts("washer", 2, 20), photograph("washer", 30, "stain"), marked(31, "hole")]
    before = detector.check([marked(40), *others])
    assert before.alarms.tolist() == [True, False, False, True, True]

    embedded, tokens = [], Network.tokens
    monkeypatch.setattr(Network, "tokens", lambda *given: embedded.append(1) or tokens(*given))
    detector.learn("washer", [marked(seed) for seed in (41, 42, 43)])
    assert roles(detector, "washer") == ["baseline", "correction"]
    assert len(embedded) == 3

    after = detector.check([marked(40), marked(41), *others])
    assert after.alarms.tolist() == [False, False, False, False, True, True]
    assert_array_equal(after.scores[2:5], before.scores[1:4])


def test_an_optional_component_is_excused_and_the_others_are_not(teach):
    detector, _ = teach(assemblies("controller", 5))
    detector.learn("part", assembly("controller", 100, "swapped"))
    photos = [assembly("controller", 101, error) for error in (None, "swapped", "missing")]
    assert detector.check(photos).alarms.tolist() == [False, False, True]


def test_a_known_fault_names_its_like_and_cannot_be_taught_away(detector):
    detector.add_fault("washer", photograph("washer", 30, "stain"), name="rust")
    stain, scratch = detector.check(
        [photograph("washer", 32, "stain"), photograph("washer", 31, "scratch")]
    ).incidents
    assert "; like rust, " in stain.reason
    assert "like rust" not in scratch.reason
    with pytest.raises(WontedError, match='pass: "rust"'):
        detector.learn("washer", photograph("washer", 30, "stain"))
    assert roles(detector, "washer") == ["baseline"]
