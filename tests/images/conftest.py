from functools import cache

import pytest

from wonted import Detector
from wonted.demo.parts import PRODUCTS, photographs

# A ninth of the default's patches: quick, and enough for the generated defects.
RESOLUTION = 112


def encloses(box, x, y, slack=0):
    return box[0] - slack <= x < box[2] + slack and box[1] - slack <= y < box[3] + slack


@pytest.fixture(scope="session")
def parts():
    """`photographs`, generated once."""
    return cache(photographs)


@pytest.fixture(scope="session")
def plant(parts):
    """A detector that knows the washer and the board. Tests leave it as it is."""
    detector = Detector()
    for product in PRODUCTS[:2]:
        detector.learn(product, parts(product, 6), resolution=RESOLUTION)
    return detector


@pytest.fixture
def teach():
    """Teaches a new detector one task, "part", and returns it with the notes."""

    def taught(photos, **options):
        detector = Detector()
        receipt = detector.learn("part", photos, **{"resolution": RESOLUTION, **options})
        return detector, " ".join(receipt.notes["part"])

    return taught


@pytest.fixture
def saved(tmp_path):
    """Writes photos as 0.png, 1.png and so on, and returns their folder."""

    def save(photos):
        (tmp_path / "photos").mkdir()
        for number, photo in enumerate(photos):
            photo.save(tmp_path / "photos" / f"{number}.png", compress_level=0)
        return tmp_path / "photos"

    return save
