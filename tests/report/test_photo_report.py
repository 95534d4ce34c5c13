from PIL import Image, ImageDraw

from tests.report.conftest import serious_findings
from wonted import Detector
from wonted.demo.parts import photographs


def strip(seed):
    whole = Image.new("RGB", (4096, 512))
    for place, photo in enumerate(photographs("washer", 2, seed) * 4):
        whole.paste(photo.resize((512, 512)), (512 * place, 0))
    return whole


def test_a_long_strip_is_large_enough_to_judge(page, tmp_path):
    detector, marked = Detector(), strip(50)
    detector.learn("strip", [strip(seed) for seed in (0, 2, 4)])
    ImageDraw.Draw(marked).ellipse((2700, 120, 2950, 370), "red")
    detector.check([marked]).report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    for picture in ("The photo", "Its heat map", "A good photo"):
        assert page.get_by_alt_text(picture).bounding_box()["width"] > 1000
    assert page.get_by_alt_text("The worst defect").bounding_box()["height"] > 200
    assert serious_findings(page) == []
