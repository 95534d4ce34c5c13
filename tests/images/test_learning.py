import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from transformers import Dinov2Config, Dinov2Model

from wonted import Detector
from wonted.demo.parts import photograph
from wonted.errors import WontedError
from wonted.methods.embedding.backbone import load_network
from wonted.methods.image_protocol import Tile
from wonted.methods.nearest import images as nearest
from wonted.methods.protocol import Lesson


@pytest.mark.parametrize("copies", [1, 10])
def test_one_photo_works_and_says_how_little_it_knows(teach, parts, copies):
    detector, notes = teach(parts("washer", 6)[:1] * copies, resolution=224)
    assert "rests on one photo" in notes
    result = detector.check([parts("washer", 6)[1], photograph("washer", 30, "stain")])
    assert result.alarms.tolist() == [False, True]


def test_near_copies_are_called_so_and_still_pass(teach, parts):
    one = np.asarray(parts("washer", 6)[0])
    copies = one + np.random.default_rng(0).integers(0, 2, (4, *one.shape), np.uint8) * (one < 255)
    detector, notes = teach(copies[:3])
    assert "nearly identical" in notes
    assert not detector.check(copies[3]).alarms.any()


def test_a_defective_part_in_the_lesson_is_named_and_not_learned(teach, parts, saved):
    folder = saved([*parts("washer", 6), photograph("washer", 30, "stain")])
    (folder / "broken.jpg").touch()
    detector, notes = teach(folder)
    assert f"perhaps defective: {folder / '6.png'}." in notes
    assert f"{folder / 'broken.jpg'} could not be taught" in notes
    assert detector.check(folder / "6.png").alarms.all()


def test_a_later_lesson_is_trusted_and_can_be_undone_without_the_files(parts, saved, tmp_path):
    photos = [photograph("board", 30, "stain"), photograph("board", 31, "hole")]
    folder = saved(parts("board", 6)[:4])
    detector = Detector(tmp_path / "plant.db")
    detector.learn("board", folder, resolution=112)
    shutil.rmtree(folder)
    before = detector.check(photos).scores
    detector.learn("board", photos[0])
    assert detector.check(photos).alarms.tolist() == [False, True]
    detector.undo("board")
    assert_array_equal(Detector(tmp_path / "plant.db").check(photos).scores, before)
    detector.set("board", threshold=2)
    assert_allclose(detector.check(photos).scores, before / 2, rtol=1e-6)


def test_a_part_with_a_right_way_up_alarms_upside_down(teach, parts):
    halves = [photo.crop((0, 0, 448, 280)) for photo in parts("washer", 6)]
    detector, _ = teach(halves[:5])
    assert detector.check([halves[5], halves[5].rotate(180)]).alarms.tolist() == [False, True]


def test_state_is_bounded_however_many_photos_are_taught(parts, monkeypatch):
    monkeypatch.setattr(nearest, "REFERENCES", 40)
    monkeypatch.setattr(nearest, "MOST_REFERENCE_PHOTOS", 4)
    method = nearest.NearestPatches(resolution=56)
    tiles = [Tile(method.embedder.fitted(photo), n) for n, photo in enumerate(parts("board", 6))]
    learned = method.learn([Lesson("board", tiles)])
    assert learned.state["patches"].shape == (2, 40, 384)
    assert all(grid.min() > 0 for grid in learned.held_out["board"])


def test_changed_weights_are_noticed_and_the_task_is_learned_again(parts, tmp_path, monkeypatch):
    def put_weights(seed):
        torch.manual_seed(seed)
        tiny = {"hidden_size": 32, "num_attention_heads": 2, "patch_size": 14}
        Dinov2Model(Dinov2Config(**tiny)).save_pretrained(tmp_path)
        load_network.cache_clear()  # as in a new process

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    photos, store = parts("washer", 6)[:3], tmp_path / "plant.db"
    put_weights(0)
    Detector(store).learn("washer", photos, backbone=tmp_path, resolution=56)
    assert not Detector(store).check(photos).notes
    put_weights(1)
    result = Detector(store).check(photos)
    assert not result.alarms.any()
    assert "have changed since" in result.notes[0]


def test_photos_need_no_pytorch(parts, saved):
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None);"
        "from wonted import Detector;"
        "detector = Detector(); detector.learn('a', sys.argv[1], resolution=56);"
        "assert detector.check(sys.argv[1]).page()"
    )
    subprocess.run([sys.executable, "-c", program, saved(parts("washer", 6)[:1])], check=True)


def test_too_large_a_lesson_is_refused_before_it_is_read(teach, parts):
    with pytest.raises(WontedError, match="limit of 2,000 photos"):
        teach(parts("washer", 6) * 400)


def test_a_lesson_with_nothing_readable_is_refused(teach, tmp_path):
    (tmp_path / "empty.png").touch()
    with pytest.raises(WontedError, match=r"empty\.png could not be taught"):
        teach(tmp_path)
