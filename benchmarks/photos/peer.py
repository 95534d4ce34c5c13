"""Time anomalib's AnomalyDINO for `speed`. This runs in anomalib's own environment.

It reads the photos to teach and to check as JSON, and prints the seconds per photo as JSON.
"""

import json
import sys
import time

import torch
from anomalib.data.utils import read_image
from anomalib.models import AnomalyDINO

RESOLUTIONS = (252, 448)
BATCHES = (1, 8)


@torch.inference_mode()
def seconds_per_photo(resolution: int, taught: list[str], checked: list[str]) -> float:
    """From file to score, at the batch size that suits it best."""
    resize = AnomalyDINO.configure_pre_processor((resolution, resolution))
    peer = AnomalyDINO(pre_processor=resize, visualizer=False)

    def run(files: list[str]) -> None:
        pictures = [peer.pre_processor.transform(read_image(f, as_tensor=True)) for f in files]
        peer.model(torch.stack(pictures))

    peer.model.train()
    for file in taught:
        run([file])
    peer.model.fit()
    peer.model.eval()
    times = []
    for batch in BATCHES:
        began = time.perf_counter()
        for first in range(0, len(checked), batch):
            run(checked[first : first + batch])
        times.append((time.perf_counter() - began) / len(checked))
    return min(times)


if __name__ == "__main__":
    photos = json.load(sys.stdin)
    print(json.dumps({side: seconds_per_photo(side, **photos) for side in RESOLUTIONS}))
