import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image, ImageDraw

from tests.images.conftest import encloses
from wonted import Detector, scan
from wonted.demo.parts import DEFECTS, defect_place, photograph
from wonted.errors import WontedError
from wonted.methods.embedding.backbone import Network


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_is_found_and_boxed(plant, parts, defect):
    result = plant.check([*parts("washer", 2, 20), photograph("washer", 30, defect)], "washer")
    assert result.alarms.tolist() == [False, False, True]
    [incident] = result.incidents
    assert encloses(incident.boxes[0], *defect_place(30))
    assert incident.peak == result.scores[2]


def test_an_image_scores_the_same_alone_in_a_batch_and_in_any_form(plant, parts, saved):
    photos = parts("washer", 2, 20) + parts("board", 2, 20)
    together = plant.check(photos, "washer").scores
    assert_array_equal([plant.check(photo, "washer").scores[0] for photo in photos], together)
    assert_array_equal(plant.check(np.stack(photos), "washer").scores, together)
    assert_array_equal(plant.check(saved(photos), "washer").scores, together)


def test_a_phone_photo_is_judged_upright(plant, tmp_path):
    upright, exif = photograph("board", 30, "hole"), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90).save(tmp_path / "phone.png", exif=exif)
    assert_array_equal(*plant.check([upright, tmp_path / "phone.png"], "board").heat_maps)


def test_a_defect_at_the_edge_of_a_very_wide_photo_is_found_at_any_size(teach, parts):
    strips = [Image.fromarray(np.hstack([photo] * 3)[:168]) for photo in parts("fabric", 6)]
    detector, _ = teach(strips[:5])
    ImageDraw.Draw(strips[5]).circle((1330, 20), 22, "black")
    result = detector.check([strips[5], strips[5].resize((672, 84))])
    assert [heat.shape for heat in result.heat_maps] == [(168, 1344), (84, 672)]
    assert encloses(result.incidents[0].boxes[0], 1330, 20)
    assert encloses(result.incidents[1].boxes[0], 665, 10)


def test_a_broken_file_is_named_and_the_others_are_scored(plant, parts, saved):
    folder = saved(parts("washer", 2, 20))
    (folder / "0-cut.png").write_bytes((folder / "0.png").read_bytes()[:5000])
    result = plant.check(folder)
    frame = result.to_frame()
    assert frame["status"].tolist() == ["unreadable", "judged", "judged"]
    assert frame["score"].isna().tolist() == [True, False, False]
    [incident] = result.incidents
    assert (incident.kind, incident.path) == ("unreadable", str(folder / "0-cut.png"))
    assert frame["path"][0] == incident.path
    assert result.heat_maps[0] is None


def test_each_photo_goes_to_its_product_and_a_stranger_is_an_alarm(plant, parts):
    photos = [parts("board", 2, 20)[0], photograph("washer", 30, "stain"), parts("fabric", 6)[0]]
    result = plant.check(photos)
    assert [verdict.task for verdict in result.verdicts] == ["board", "washer", None]
    assert result.alarms.tolist() == [False, True, True]
    assert "no product that was taught" in result.incidents[1].reason
    assert result.scores[1] == plant.check(photos[1], "washer").scores[0]


def test_the_backbone_runs_once_for_each_photo(plant, parts, monkeypatch):
    seen, tokens = [], Network.tokens

    def counted(network, picture):
        seen.append(picture)
        return tokens(network, picture)

    monkeypatch.setattr(Network, "tokens", counted)
    plant.check([parts("board", 2, 20)[0], photograph("washer", 30, "stain")])
    assert len(seen) == 2


def test_a_defect_does_not_pass_under_a_lax_look_alike(teach, parts):
    detector, _ = teach(parts("washer", 6))
    tinted = [Image.blend(p, Image.new("RGB", p.size, "gold"), 0.1) for p in parts("washer", 4, 40)]
    detector.learn("lax", tinted, resolution=112)
    detector.set("lax", threshold=20)
    result = detector.check([photograph("washer", 30, "hole"), tinted[0]])
    assert result.tasks.tolist() == ["part", "lax"]
    assert result.alarms.tolist() == [True, False]


def test_checking_with_no_image_task_says_what_to_do(parts):
    with pytest.raises(WontedError, match="Teach one"):
        Detector().check(parts("washer", 2, 20))


def test_a_scan_finds_the_odd_ones_even_as_copies(parts, monkeypatch):
    monkeypatch.setattr("wonted.images.scanning.SAMPLE", 9)
    holed, stained = photograph("washer", 30, "hole"), photograph("washer", 31, "stain")
    photos = [holed, holed, *parts("washer", 6), *parts("washer", 2, 20), stained]
    assert np.flatnonzero(scan(photos, resolution=112).alarms).tolist() == [0, 1, 10]


def test_a_scan_of_too_few_photos_says_how_many_it_needs(parts):
    with pytest.raises(WontedError, match="needs 3"):
        scan(parts("washer", 2, 20), resolution=112)
