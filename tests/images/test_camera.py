import numpy as np
import pytest
from PIL import ImageFilter

from benchmarks.photos.edits import CAMERA
from wonted.demo.parts import photograph


@pytest.mark.parametrize("change", CAMERA)
def test_a_change_of_camera_passes_a_good_part_and_hides_no_defect(plant, change):
    photos = [CAMERA[change](np.asarray(photograph("board", 21, one))) for one in (None, "hole")]
    result = plant.check(photos, "board")
    assert result.alarms.tolist() == [False, True]
    assert "whole picture" not in result.incidents[0].reason


def noisy(photo, deviation=40):
    return np.random.default_rng(0).normal(photo, deviation).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda photo: np.asarray(photo) // 3, "much darker"),
        (lambda photo: (np.asarray(photo) * 2.0).clip(0, 255).astype(np.uint8), "much brighter"),
        (lambda photo: (np.asarray(photo) * (1.2, 1, 0.6)).astype(np.uint8), "tinted"),
        (lambda photo: photo.filter(ImageFilter.GaussianBlur(6)), "more blurred"),
        (lambda photo: noisy(photo.filter(ImageFilter.GaussianBlur(7)), 4), "more blurred"),
        (noisy, "much noisier"),
    ],
)
def test_a_greater_change_is_blamed_on_the_camera(plant, change, words):
    [incident] = plant.check(change(photograph("board", 21)), "board").incidents
    assert incident.reason.startswith(f"The whole picture is {words}")
