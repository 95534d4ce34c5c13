import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw

from wonted.demo.parts import photograph
from wonted.errors import WontedError
from wonted.images.heat import Heat


def test_each_defect_gets_a_box_worst_first_and_a_speck_gets_none():
    cells = np.zeros((10, 20))
    cells[0:2, 0:3], cells[6:10, 15:20], cells[8:10, 18:20], cells[5, 8] = 2, 1.5, 6, 1.05
    assert Heat(cells, (200, 100)).boxes() == ((180, 80, 200, 100), (0, 0, 30, 20))


def test_a_broken_rim_is_not_said_to_be_in_the_middle(plant):
    photo = photograph("washer", 20)
    ImageDraw.Draw(photo).arc((36, 36, 412, 412), 150, 390, (120, 60, 20), 22)
    [incident] = plant.check(photo, "washer").incidents
    assert " at the " in incident.reason


def test_a_good_parts_heat_map_is_calm():
    photo, cells = photograph("washer", 0), np.random.default_rng(0).uniform(0, 0.75, (8, 8))
    assert_array_equal(Heat(cells, photo.size).drawn_on(photo, ()), photo)
    assert not np.array_equal(Heat(2 * cells, photo.size).drawn_on(photo, ()), photo)


def test_overlays_keep_photos_of_one_name_apart_and_overwrite_none(plant, tmp_path):
    for folder, defect in [("good", None), ("bad", "hole")]:
        (tmp_path / folder).mkdir()
        photograph("washer", 20, defect).save(tmp_path / folder / "0.png")
    files = plant.check(tmp_path).save_heat_maps(tmp_path)
    assert files == [tmp_path / "bad/0.png.heat.png", tmp_path / "good/0.png.heat.png"]
    with Image.open(files[0]) as overlay:
        assert overlay.size == (448, 448)
    assert len(plant.check(tmp_path).scores) == 2


def test_the_report_is_a_gallery_worst_first_with_names_as_text(plant, parts, saved, tmp_path):
    folder = saved([*parts("washer", 2, 20), photograph("board", 30, "stain")])
    (folder / "<b>.jpg").touch()
    plant.check(folder).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.index("<h3>2.png") < page.index("<h3>0.png")
    assert page.count("data:image/jpeg") == 3 * 3
    assert "&lt;b&gt;.jpg" in page


def test_drawing_a_photo_that_is_gone_says_so(plant, parts, saved, tmp_path):
    result = plant.check(folder := saved(parts("washer", 2, 20)))
    (folder / "1.png").unlink()
    with pytest.raises(WontedError, match=r"1\.png can no longer be read"):
        result.save_heat_maps(tmp_path)
