import numpy as np
import pytest
from PIL import ImageDraw

from wonted import Detector, WontedError
from wonted.methods.arcade import Design, Prior
from wonted.methods.arcade.products import generate_photos

ARCADE = {"method": "arcade", "resolution": 168}


def scratched(photo):
    marked = photo.copy()
    ImageDraw.Draw(marked).line([(115, 25), (140, 45), (125, 60)], fill="red", width=4)
    return marked


@pytest.fixture(scope="module")
def products():
    rng = np.random.default_rng(7)
    return {name: generate_photos(rng) for name in ("lid", "seal")}


def test_one_network_finds_a_scratch_on_each_of_its_products(products):
    detector = Detector()
    for name, photos in products.items():
        detector.learn(name, photos[:4], **ARCADE)
    for *_, unseen in products.values():
        result = detector.check([unseen, scratched(unseen)])
        assert result.alarms.tolist() == [False, True]
        heat = result.heat_maps[1]
        row, column = np.divide(np.unravel_index(heat.argmax(), heat.shape), heat.shape)
        assert row < 0.4 < 0.6 < column


@pytest.mark.parametrize("shots", [1, 4])
def test_a_later_lesson_stops_its_alarm(shots, products):
    detector, odd = Detector(), scratched(products["lid"][4])
    detector.learn("lid", products["lid"][:shots], **ARCADE)
    before = detector.check(odd).scores[0]
    detector.learn("lid", odd)
    assert detector.check(odd).scores[0] < min(1, before / 2)


def test_a_prior_for_another_backbone_is_refused(products):
    design = Design("patches", (768,), width=16)
    prior = Prior(design, design.build(), {}).to_bytes()
    with pytest.raises(WontedError, match="tokens of 768 numbers"):
        Detector().learn("lid", products["lid"], prior=prior, **ARCADE)
