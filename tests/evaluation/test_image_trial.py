import numpy as np
import pytest
from PIL import Image, ImageDraw
from sklearn.metrics import roc_auc_score

from wonted.demo.parts import defect_place, photograph
from wonted.errors import WontedError
from wonted.evaluation import evaluate
from wonted.evaluation.images import errors_by_threshold, pixel_auroc
from wonted.images.heat import Heat


@pytest.fixture(scope="module")
def category(tmp_path_factory):
    root = tmp_path_factory.mktemp("washer")
    folders = {"train/good": range(5), "test/good": (20, 21), "test/stain": (30, 31)}
    for folder, seeds in folders.items():
        (root / folder).mkdir(parents=True)
        for seed in seeds:
            defect = "stain" if "stain" in folder else None
            photograph("washer", seed, defect).save(root / folder / f"{seed}.bmp")
    (root / "ground_truth/stain").mkdir(parents=True)
    mask = Image.new("L", (448, 448))
    ImageDraw.Draw(mask).circle(defect_place(30), 25, 1)
    mask.save(root / "ground_truth/stain/30_mask.png")
    return root


def test_a_category_is_measured_beside_the_controls(category):
    summary = evaluate(category, shots=4, resolution=112).summary()
    nearest = summary.loc["nearest"]
    assert (nearest["auroc"], nearest["faults_found"], nearest["healthy_flagged"]) == (1, 2, 0)
    assert nearest["pixel_auroc"] > 0.98 > summary.loc["random", "pixel_auroc"]
    assert summary.loc["always alarm", "healthy_flagged"] == 1
    table = errors_by_threshold(nearest)
    assert table.loc[1].tolist() == [0, 0]
    assert table["false_rejects"].is_monotonic_decreasing
    assert table["missed_defects"].is_monotonic_increasing


def test_more_shots_than_photos_are_refused(category):
    with pytest.raises(WontedError, match="has 5 good photos"):
        evaluate(category, shots=6)


def test_pixel_auroc_is_that_of_sorting_every_pixel(tmp_path):
    random = np.random.default_rng(0)
    marked = random.random((30, 40)) < 0.2
    Image.fromarray(marked).save(tmp_path / "mask.png")
    bad, good = random.random((2, 30, 40))
    photos = [
        (Heat(bad + marked / 4, (40, 30)), tmp_path / "mask.png"),
        (Heat(good, (40, 30)), None),
    ]
    plain = roc_auc_score(np.r_[marked, 0 * marked].ravel(), np.r_[bad + marked / 4, good].ravel())
    assert pixel_auroc(photos) == pytest.approx(plain, abs=1e-4)
