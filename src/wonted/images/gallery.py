"""The report on photos: a gallery, worst first, each beside the most alike good one."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PIL import Image

from wonted.images.exemplars import most_alike
from wonted.progress import track
from wonted.reading.images import encode, shrunk
from wonted.report.page import data_uri, render

if TYPE_CHECKING:
    from wonted.images.result import ImageResult, Verdict

# These keep the page to a few megabytes, however many photos were checked.
MOST_ALARM_CARDS = 60
MOST_PASS_CARDS = 6
MOST_ROWS = 1000
SIDE = 512
# A photo this many times as wide as it is tall gets a card's whole width.
STRIP = 2
# One that is shown at under half its size has a close-up of its worst defect, at least this wide.
CLOSE_UP = 256


@dataclass(frozen=True)
class Card:
    name: str
    verdict: Verdict
    photo: str
    heat_map: str
    good_name: str
    good_photo: str
    strip: bool
    close_up: str | None


def image_page(result: ImageResult) -> str:
    named = list(zip(result.names, result.verdicts, strict=True))
    judged = sorted((pair for pair in named if pair[1].heat), key=lambda pair: -pair[1].score)
    alarms = int(result.alarms.sum())
    shown = judged[:alarms][:MOST_ALARM_CARDS] + judged[alarms:][:MOST_PASS_CARDS]
    cards = [_card(name, verdict) for name, verdict in track(shown, "Drawing")]
    return render(
        "images.html",
        result=result,
        tasks=Counter(verdict.task for verdict in result.verdicts if verdict.task),
        alarms=alarms,
        judged=judged,
        most_rows=MOST_ROWS,
        unreadable=[pair for pair in named if not pair[1].heat],
        alarm_cards=[card for card in cards if card.verdict.incident],
        pass_cards=[card for card in cards if not card.verdict.incident],
    )


def _card(name: str, verdict: Verdict) -> Card:
    picture = shrunk(verdict.picture(SIDE**2), SIDE**2)
    good = most_alike(verdict.exemplars, picture)
    photo, heat_map = _jpeg(picture), _jpeg(verdict.overlay(picture))
    good_photo, strip = data_uri(good.thumbnail, "jpeg"), picture.width > STRIP * picture.height
    return Card(name, verdict, photo, heat_map, good.name, good_photo, strip, _close_up(verdict))


def _close_up(verdict: Verdict) -> str | None:
    if not (verdict.heat and verdict.incident and verdict.incident.boxes):
        return None
    (width, height), (left, top, right, bottom) = verdict.heat.size, verdict.incident.boxes[0]
    side = max(CLOSE_UP, 2 * (right - left), 2 * (bottom - top))
    if width * height <= (2 * SIDE) ** 2 or side >= max(width, height):
        return None
    x, y = (left + right - side) // 2, (top + bottom - side) // 2
    region = max(x, 0), max(y, 0), min(x + side, width), min(y + side, height)
    return _jpeg(shrunk(verdict.picture().crop(region), SIDE**2 // 2))


def _jpeg(picture: Image.Image) -> str:
    return data_uri(encode(picture, "JPEG", quality=82), "jpeg")
