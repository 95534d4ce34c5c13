from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ImageDraw

from wonted import Detector, WontedError
from wonted.methods.arcade import Design, Prior
from wonted.methods.arcade.images import ImageArcade
from wonted.methods.arcade.patch_tasks import generate_photos
from wonted.methods.image_protocol import Tile
from wonted.methods.protocol import Lesson

ARCADE = {"method": "arcade", "resolution": 168}
METHOD = ImageArcade(resolution=168)


def lesson(name, photos):
    tiles = [Tile(METHOD.embedder.fitted(photo), index) for index, photo in enumerate(photos)]
    return Lesson(name, tiles)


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


def test_a_product_scores_the_same_whatever_else_its_network_learns(products):
    lid, seal = (lesson(name, photos[:4]) for name, photos in products.items())
    alone = METHOD.learn([lid])
    both = METHOD.extend(alone.state, [seal])
    assert {k: v.shape for k, v in alone.state.items()} == {
        k: v.shape for k, v in both.state.items()
    }
    (embedding,) = METHOD.embedder([METHOD.embedder.fitted(scratched(products["lid"][4]))])
    assert_allclose(
        METHOD.scorer(both.state)(embedding), METHOD.scorer(alone.state)(embedding), 0.01
    )


def test_another_kind_of_thing_stands_out_though_its_patches_are_familiar(products):
    scorer = METHOD.scorer(METHOD.learn([lesson("lid", products["lid"][:4])]).state)
    (good,) = METHOD.embedder([METHOD.embedder.fitted(products["lid"][4])])
    unrelated = np.random.default_rng(0).permutation(good.tokens[12], axis=1)
    stranger = replace(good, tokens={**good.tokens, 12: unrelated})
    assert (scorer(stranger) > 5 * scorer(good)).all()


def test_odd_patches_score_higher_side_by_side_than_alone(products):
    scorer = METHOD.scorer(METHOD.learn([lesson("lid", products["lid"][:4])]).state)
    (good,) = METHOD.embedder([METHOD.embedder.fitted(products["lid"][4])])
    odd = np.random.default_rng(0).permutation(good.patches(6)[0, 0])

    def peak(where):
        marked = replace(good, tokens={**good.tokens, 6: good.tokens[6].copy()})
        marked.patches(6)[where] = odd
        return scorer(marked).max()

    assert peak(np.s_[4:7, 4:7]) > 1.5 * peak(np.s_[5, 5])


def test_a_prior_for_another_backbone_is_refused(products):
    design = Design("patches", (768,), width=16)
    prior = Prior(design, design.build(), {}).to_bytes()
    with pytest.raises(WontedError, match="tokens of 768 numbers"):
        Detector().learn("lid", products["lid"], prior=prior, **ARCADE)
