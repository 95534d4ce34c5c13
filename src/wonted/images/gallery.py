"""The report on photos: a gallery, worst first, each beside the most alike good one."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PIL import Image

from wonted.images.likeness import most_alike
from wonted.progress import track
from wonted.reading.images import encode
from wonted.report.page import data_uri, render

if TYPE_CHECKING:
    from wonted.images.result import ImageResult, Verdict

# These keep the page to a few megabytes, however many photos were checked.
MOST_ALARM_CARDS = 60
MOST_PASS_CARDS = 6
MOST_ROWS = 1000
SIDE = 512


@dataclass(frozen=True)
class Card:
    name: str
    verdict: Verdict
    photo: str
    heat_map: str
    good_name: str
    good_photo: str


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
    picture = verdict.picture(SIDE**2)
    picture.thumbnail((SIDE, SIDE))
    good = most_alike(verdict.exemplars, picture)
    photo, heat_map = _jpeg(picture), _jpeg(verdict.overlay(picture))
    return Card(name, verdict, photo, heat_map, good.name, data_uri(good.thumbnail, "jpeg"))


def _jpeg(picture: Image.Image) -> str:
    return data_uri(encode(picture, "JPEG", quality=82), "jpeg")
