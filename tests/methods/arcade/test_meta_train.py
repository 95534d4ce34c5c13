"""From a user's folder to a prior, and from the prior to tasks in a store."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from typer.testing import CliRunner

from wonted import Detector, WontedError, meta_train
from wonted.cli import app
from wonted.methods.arcade import Prior
from wonted.methods.arcade.patch_tasks import generate_photos
from wonted.methods.arcade.series_tasks import generate_channels

BRIEF = {"steps": 2, "shots": 2, "queries": 2, "validation_sequences": 1}


def write_classes(folder, classes=4, shape=(28, 28), pictures=6):
    rng = np.random.default_rng(classes)
    for index in range(classes):
        (folder / f"class-{index}").mkdir(parents=True)
        pattern = rng.integers(240, size=shape)
        for number in range(pictures):
            pixels = (pattern + rng.integers(16, size=shape)).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"class-{index}" / f"{number}.png")
    return folder


@pytest.fixture
def machines(tmp_path):
    folder = tmp_path / "machines"
    folder.mkdir()
    for index in range(5):
        flow, heat = generate_channels(2, seed=index)
        heat[100] = np.nan
        frame = pd.DataFrame({"flow": 50 + flow, "heat": heat, "setting": 3.0})[:400]
        frame.to_csv(folder / f"pump-{index}.csv", index=False)
    return folder


def test_the_command_makes_a_prior_that_a_store_keeps(machines, tmp_path):
    out, store = tmp_path / "pumps.safetensors", tmp_path / "plant.db"
    done = CliRunner().invoke(app, ["meta-train", str(machines), "--out", str(out), "--steps", "3"])
    assert done.exit_code == 0
    assert "Step 3" in done.stderr
    assert Prior.from_bytes(out.read_bytes()).design.backbone == "attention"

    detector = Detector(store)
    detector.learn("one", machines / "pump-0.csv", method="arcade", prior=out)
    before = detector.check(machines / "pump-1.csv").scores
    detector.learn("two", machines / "pump-1.csv", method="arcade", prior=out)
    out.unlink()
    assert detector.check(machines / "pump-1.csv").scores.mean() < before.mean()
    Detector(store).forget("two")
    assert_array_equal(Detector(store).check(machines / "pump-1.csv").scores, before)


def test_a_run_is_seeded_and_goes_on_only_from_its_own_checkpoint(machines, tmp_path):
    def run(name, **options):
        steps, out = [], tmp_path / name
        plan = BRIEF | {"validate_every": 1} | options
        meta_train(machines, out, on_validation=lambda step, _: steps.append(step), **plan)
        return steps, out.read_bytes()

    assert run("first") == run("second")
    assert run("first", steps=4)[0] == [3, 4]
    assert run("first", meta_rate=0.01)[0] == [1, 2]


@pytest.mark.parametrize("variant", ["H", "M"])
def test_a_folder_in_miniimagenets_form_trains_at_84_pixels(variant, tmp_path):
    for split, classes in ("train", 6), ("val", 4), ("test", 1):
        write_classes(tmp_path / "mini" / split, classes, (84, 84, 3), pictures=4)
    options = BRIEF | {"variant": variant, "protocol": "published"}
    prior = meta_train(tmp_path / "mini", tmp_path / "prior", **options)
    assert (prior.design.shape, prior.design.filters) == ((84, 84, 3), 32)
    assert prior.training["tasks"] == 2


@pytest.mark.parametrize("protocol", ["alone", "published"])
@pytest.mark.parametrize("variant", ["H", "M"])
def test_the_papers_variants_check_each_picture_alone(variant, protocol, tmp_path):
    folder, detector = write_classes(tmp_path / "letters", shape=(16, 16)), Detector()
    meta_train(folder, tmp_path / "prior", variant=variant, protocol=protocol, **BRIEF)
    detector.learn("one", folder / "class-0", method="arcade", prior=tmp_path / "prior")
    pictures = [folder / f"class-{index}" / "0.png" for index in range(4)]
    one_by_one = [detector.check(picture, "one").scores[0] for picture in pictures]
    assert_allclose(detector.check(pictures, "one").scores, one_by_one, rtol=1e-5)
    assert len(set(one_by_one)) > 1


def test_a_prior_of_four_blocks_checks_pictures_without_a_task_name(tmp_path):
    folder, detector = write_classes(tmp_path / "letters"), Detector()
    meta_train(folder, tmp_path / "prior", **BRIEF | {"steps": 40})
    for name in "class-0", "class-1":
        detector.learn(name, folder / name, method="arcade", prior=tmp_path / "prior")
    result = detector.check([folder / f"class-{index}" / "0.png" for index in range(3)])
    assert list(result.tasks[:2]) == ["class-0", "class-1"]
    assert result.alarms.tolist() == [False, False, True]


@pytest.mark.parametrize("backbone", [None, "dinov2"])
def test_a_head_over_dinov2_is_trained_on_a_users_photos(backbone, tmp_path):
    rng = np.random.default_rng(0)
    for product in range(4):
        (folder := tmp_path / "products" / str(product)).mkdir(parents=True)
        for number, photo in enumerate(generate_photos(rng)):
            photo.save(folder / f"{number}.jpg")
    out, detector = tmp_path / "prior", Detector()
    prior = meta_train(folder.parent, out, backbone=backbone, size=56, **BRIEF)
    assert prior.design.backbone == (backbone or "patches")

    detector.learn("3", folder, method="arcade", prior=out, resolution=56)
    taught, other = detector.check(folder).scores, detector.check(folder.with_name("0")).scores
    assert taught.max() < 1 < other.min()
    assert_allclose(detector.check(folder / "2.jpg").scores, taught[2], rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backbone": "blocks"}, "cannot read pump"),
        ({"backbone": "resnet"}, "Choose from"),
        ({"protocol": "published"}, "variant H or M"),
        ({"size": 30}, "rows must be"),
        ({"size": 512}, "512 rows without a gap"),
        ({"steps": 0}, "steps above 0"),
        ({"tasks": 5}, "needs 5 channels"),
        ({"shots": 10**6}, "the most is"),
        ({"epochs": 3}, 'no option "epochs"'),
    ],
)
def test_options_that_cannot_work_are_refused_before_any_training(options, cause, machines):
    with pytest.raises(WontedError, match=cause):
        meta_train(machines, machines.parent / "prior", **options)
    assert list(machines.parent.iterdir()) == [machines]


def test_a_folder_that_cannot_work_is_refused(tmp_path):
    with pytest.raises(WontedError, match="at least 4 classes"):
        meta_train(write_classes(tmp_path / "few", 3), tmp_path / "prior")
    (write_classes(tmp_path / "broken") / "class-1" / "3.png").write_text("not a picture")
    with pytest.raises(WontedError, match=r"3\.png cannot be read"):
        meta_train(tmp_path / "broken", tmp_path / "prior")
    with pytest.raises(WontedError, match="existing folder"):
        meta_train(tmp_path / "few", tmp_path / "nowhere" / "prior")


def test_a_file_that_is_no_prior_is_never_overwritten(machines):
    out = machines / "pump-0.csv"
    before = out.read_bytes()
    with pytest.raises(WontedError, match="is not a prior"):
        meta_train(machines, out, **BRIEF)
    assert out.read_bytes() == before


def test_learning_on_a_device_that_is_not_there_is_refused(machines):
    with pytest.raises(WontedError, match='no device "cuda:99"'):
        Detector().learn("pump", machines / "pump-0.csv", method="arcade", device="cuda:99")
