"""Time per photo, from file to score: python -m benchmarks.photos.speed DATA

With --release SRC, the unpacked source of another release is timed as well, and with --peer PYTHON,
AnomalyDINO in an environment that has anomalib.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.photos.quality import good_photos
from benchmarks.tables import print_table
from wonted import Detector
from wonted.methods.embedding import DEFAULT_BACKBONE
from wonted.methods.image_protocol import evenly
from wonted.reading.image_sources import list_images

CATEGORY = "mvtec_bottle"
SHOTS, CHECKED, PEER_CHECKED = 10, 24, 8
RELEASE = """
import json, sys, time, wonted
photos, detector = json.load(sys.stdin), wonted.Detector()
detector.learn("part", photos["taught"])
began = time.perf_counter()
detector.check(photos["checked"])
print(json.dumps({"The other release": (time.perf_counter() - began) / len(photos["checked"])}))
"""


def seconds(work: Callable[[], object], tries: int = 2) -> float:
    times = []
    for _ in range(tries):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def plain_dinov2(photos: list[Path]) -> float:
    """Only the backbone, as transformers runs it in float32 at 448 pixels."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(DEFAULT_BACKBONE)

    @torch.inference_mode()
    def run() -> None:
        for photo in photos:
            pixels = np.array(Image.open(photo).convert("RGB").resize((448, 448)))
            model(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255)

    return seconds(run) / len(photos)


def beside_a_busy_process(work: Callable[[], object]) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return seconds(work, tries=1)
        finally:
            busy.kill()


def command(*words: object) -> float:
    line = [sys.executable, *map(str, words)]
    return seconds(lambda: subprocess.run(line, capture_output=True, check=True), tries=5)


def elsewhere(
    line: list[object], photos: dict[str, list[Path]], **variables: str
) -> dict[str, float]:
    """The times that another program prints last, when it is given the photos."""
    given, environment = json.dumps(photos, default=str), os.environ | variables
    printed = subprocess.check_output(line, input=given, text=True, env=environment)
    return json.loads(printed.splitlines()[-1])


def compared(title: str, times: dict[str, float]) -> None:
    first = next(iter(times.values()))
    rows = [
        {"what": what, "ms": round(1000 * took), "against the first": f"{took / first:.2f}"}
        for what, took in times.items()
    ]
    print_table(title, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--release", metavar="SRC")
    parser.add_argument("--peer", metavar="PYTHON")
    given = parser.parse_args()
    category = given.data / "images/inspection" / CATEGORY
    taught, checked = good_photos(category)[:SHOTS], evenly(list_images(category / "test"), CHECKED)

    with TemporaryDirectory() as folder, Detector(store := Path(folder, "plant.db")) as detector:
        learning = seconds(lambda: detector.learn("part", taught), tries=1)
        times = {
            "wonted": seconds(lambda: detector.check(checked)),
            "wonted, a photo at a time": seconds(lambda: list(map(detector.check, checked))),
            "wonted, beside a busy process": beside_a_busy_process(lambda: detector.check(checked)),
        }
        cold = {
            "import pandas": command("-c", "import pandas"),
            "wonted check, one photo": command(
                "-m", "wonted", "check", taught[0], "--store", store
            ),
        }
    times = {what: took / CHECKED for what, took in times.items()}
    photos = {"taught": taught, "checked": checked[:PEER_CHECKED]}
    times["DINOv2 alone at 448 px, in PyTorch"] = plain_dinov2(photos["checked"])
    if given.release:
        times |= elsewhere([sys.executable, "-c", RELEASE], photos, PYTHONPATH=given.release)
    if given.peer:
        peer = elsewhere([given.peer, Path(__file__).with_name("peer.py")], photos)
        times |= {f"AnomalyDINO at {side} px": took for side, took in peer.items()}
    compared(f"Per photo of {CATEGORY}, after learning {SHOTS} in {learning:.1f} s", times)
    compared("From a cold start", cold)


if __name__ == "__main__":
    main()
