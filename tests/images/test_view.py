import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw

from wonted.demo.parts import photograph
from wonted.errors import WontedError
from wonted.images.view import View, parse_view

CORNER = (0, 0, 170, 120)


def stamped(photo, colour):
    photo = photo.copy()
    ImageDraw.Draw(photo).rectangle(CORNER, colour)
    return photo


def test_what_lies_under_the_mask_changes_nothing(teach, parts, tmp_path):
    stamped(Image.new("L", (448, 448)), "white").save(mask := tmp_path / "mask.png")
    detector, notes = teach(parts("washer", 6), mask=mask)
    mask.unlink()
    detector.learn("part", parts("washer", 2, 20)[1])
    good = parts("washer", 2, 20)[0]
    result = detector.check([good, stamped(good, "red"), photograph("washer", 30, "stain")])
    assert result.alarms.tolist() == [False, False, True]
    assert_array_equal(result.heat_maps[0], result.heat_maps[1])
    assert result.heat_maps[1][20, 20] == 0
    assert "10% of each photo" in notes


def test_tiles_are_suggested_for_a_large_photo_and_find_a_speck(teach):
    # A 20-pixel speck in 12 megapixels, with sides and resolution both a third of that.
    plates = [photograph("washer", seed).resize((1344, 1008)) for seed in range(5)]
    specked = plates[4].copy()
    ImageDraw.Draw(specked).circle((1050, 400), 3, "black")
    _, notes = teach(plates[:1])
    assert "--tiles 5x4" in notes
    tiled, notes = teach(plates[:4], tiles="5x4")
    assert "--tiles" not in notes
    [incident] = tiled.check([plates[4], specked]).incidents
    left, top, right, bottom = incident.boxes[0]
    assert 950 < left <= 1050 < right < 1150
    assert 300 < top <= 400 < bottom < 500


def test_tiles_are_joined_where_they_were_cut():
    grids = [np.full((1, 1), number) for number in range(6)]
    assert View(tiles=(3, 2)).join(grids).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_mask_may_be_painted_on_a_clear_sheet_or_be_an_array():
    painted = stamped(Image.new("RGBA", (448, 448)), "red")
    assert parse_view({"mask": painted}) == parse_view({"mask": np.asarray(painted)[..., 0] > 0})


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({"tiles": "3"}, "such as 3x2"),
        ({"tiles": (0, 2)}, "such as 3x2"),
        ({"tiles": "1000x1000"}, "1 to 100 tiles"),
        ({"mask": "absent.png"}, "absent.png cannot be read"),
        ({"mask": 3}, "painted white"),
        ({"mask": np.zeros((9, 9))}, "hides nothing"),
        ({"mask": np.ones((9, 9))}, "hides everything"),
    ],
)
def test_a_bad_view_is_refused(reading, message):
    with pytest.raises(WontedError, match=message):
        parse_view(reading)


def test_a_later_lesson_cannot_change_the_tiles(teach, parts):
    detector, _ = teach(parts("board", 2))
    with pytest.raises(WontedError, match="taught with tiles 1x1,"):
        detector.learn("part", parts("board", 1, 5), tiles="2x1")
