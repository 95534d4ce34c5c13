"""Photos as the page shows them: plain, under their heat map, and beside a good one."""

from pathlib import PurePath
from typing import TYPE_CHECKING

from wonted.arrays import Arrays
from wonted.live.exhibits import PICTURE_PIXELS, jpeg
from wonted.live.web.views import Json
from wonted.report.page import data_uri
from wonted.store.tables import Store
from wonted.tasks.learning import material

if TYPE_CHECKING:
    from wonted.images.result import Verdict

THUMBNAIL_PIXELS = 240**2


def thumbnail(verdict: "Verdict") -> str | None:
    from wonted.reading.images import shrunk

    if verdict.heat is None:
        return None
    picture = shrunk(verdict.picture(THUMBNAIL_PIXELS), THUMBNAIL_PIXELS)
    return data_uri(jpeg(verdict.overlay(picture)), "jpeg")


def pictures(store: Store, task: str | None, exhibit: Arrays) -> Json:
    """From what `photo_exhibit` gave. One of format 1 has no good photo."""
    files = {name: array.tobytes() for name, array in exhibit.items()}
    shown = {"plain": _large(files["photo"]), "heat": data_uri(files["picture"], "jpeg")}
    if "good" not in files:
        return shown
    name = files["good name"].decode()
    good = _large(_taught_file(store, task, name) or files["good"])
    return shown | {"good": good, "good_name": PurePath(name).name}


def _taught_file(store: Store, name: str | None, photo: str) -> bytes | None:
    """A lesson holds a photo at a larger size than its thumbnail's."""
    if name is None or (task := store.task(name)) is None:
        return None
    # A name that several lessons have, such as "image 0", does not tell which photo is meant.
    lessons = [lesson for lesson in task.baseline if photo in lesson.about.get("names", ())]
    if len(lessons) != 1:
        return None
    place = lessons[0].about["names"].index(photo)
    return material(store, task, lessons[0]).arrays[str(place)].tobytes()


def _large(file: bytes) -> str:
    from wonted.reading.images import read_photo, shrunk

    picture = read_photo(file, PICTURE_PIXELS).picture
    return data_uri(jpeg(shrunk(picture, PICTURE_PIXELS)), "jpeg")
