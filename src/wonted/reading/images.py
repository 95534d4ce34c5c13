"""Photos as a person sees them: upright, in RGB, whatever the file's format."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from wonted.errors import WontedError
from wonted.reading.image_sources import COLOUR_CHANNELS, FORMATS

type Pixels = NDArray[np.uint8]
"""RGB [height, width, 3]."""

# More than industrial cameras give; decoding this many takes 320 MB.
MOST_PIXELS = 80_000_000
# Cameras put 12 bits into 16-bit files, so white is the first of these that no value passes.
WHITES = (255, 4095, 65535)
# Floats that stay under this run from 0 to 1, give or take the overshoot of a resampling.
UNIT_FLOATS = 2
AT_ONCE = 2


class UnreadableError(WontedError):
    """One image cannot be read. The message is the cause; the caller knows the name."""


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright RGB picture, perhaps smaller than it was taken."""

    picture: Image.Image
    size: tuple[int, int]
    """The width and height of the upright original."""


def read_photo(image: Any, enough_pixels: int = MOST_PIXELS, background: str = "white") -> Photo:
    """Decode a path, a file's bytes, a PIL image or an array.

    A large one is shrunk by a whole factor that leaves at least `enough_pixels`. The colour
    `background` shows through where it is transparent.
    """
    try:
        if isinstance(image, np.ndarray):
            return _photo(_from_array(image), enough_pixels, background)
        if isinstance(image, Image.Image):
            return _photo(image, enough_pixels, background)
        with _open(image) as opened:
            if _has_deep_colour(opened):
                return _photo(_deep_colour(opened, image), enough_pixels, background)
            return _photo(opened, enough_pixels, background, may_draft=True)
    except UnreadableError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large() from error
    except UnidentifiedImageError as error:
        formats = ", ".join(_formats())
        raise UnreadableError(f"it is not an image in one of these formats: {formats}") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UnreadableError(getattr(error, "strerror", None) or str(error)) from error


def read_ahead(images: Iterable[Any], enough_pixels: int) -> Iterator[Photo | UnreadableError]:
    """Each photo in turn, or why it cannot be read. The next few are decoded meanwhile."""

    def read(image: Any) -> Photo | UnreadableError:
        try:
            return read_photo(image, enough_pixels)
        except UnreadableError as error:
            return UnreadableError(str(error))  # without the traceback, which holds the pixels

    return map_ahead(read, images)


def map_ahead[T](work: Callable[[Any], T], images: Iterable[Any]) -> Iterator[T]:
    """`map`, at work on the next few. One photo's serial steps fill the gaps in another's."""
    with ThreadPoolExecutor(AT_ONCE) as threads:
        pending: deque[Future[T]] = deque()
        for image in images:
            pending.append(threads.submit(work, image))
            if len(pending) > AT_ONCE:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def shrunk(picture: Image.Image, pixels: int) -> Image.Image:
    """To about that many, if it has more. By its area, a long strip stays tall enough to judge."""
    scale = min((pixels / (picture.width * picture.height)) ** 0.5, 1)
    size = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
    return picture.resize(size, reducing_gap=2)


def encode(picture: Image.Image, file_format: str = "PNG", **options: Any) -> bytes:
    """The picture as the bytes of a file."""
    file = BytesIO()
    picture.save(file, file_format, **options)
    return file.getvalue()


@cache
def _formats() -> list[str]:
    """Those that this Pillow has a decoder for."""
    return sorted(set(FORMATS.values()) & set(Image.registered_extensions().values()))


def _open(file: Path | bytes) -> Image.Image:
    if isinstance(file, Path) and not file.is_file():
        raise UnreadableError("it is not a file")
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        readable = BytesIO(file) if isinstance(file, bytes) else file
        image = Image.open(readable, formats=_formats())
    # A phone's JPEG (MPO) carries a depth map or a preview as a second frame.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        image.close()
        raise UnreadableError("it holds several pictures; save each as a file of its own")
    return image


def _has_deep_colour(image: Any) -> bool:
    """Whether it has 16 bits to each colour, of which Pillow would keep the upper 8."""
    small_enough = image.width * image.height <= MOST_PIXELS
    return (
        small_enough
        and image.mode in ("RGB", "RGBA")
        and ";16" in str(image.tile[:1])
        and image.format in ("PNG", "TIFF")
    )


def _deep_colour(opened: Image.Image, file: Path | bytes) -> Image.Image:
    """The upright picture, with white where a camera of 12 or 16 bits has it."""
    upright = ImageOps.exif_transpose(opened)  # a damaged file is refused here, in Pillow's words
    content = np.frombuffer(file.read_bytes() if isinstance(file, Path) else file, np.uint8)
    values = cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if values is None:
        raise UnreadableError("its 16-bit colours cannot be decoded; save it with 8 bits")
    picture = Image.fromarray(_bytes(values[..., ::-1]))
    if upright.mode == "RGBA":
        picture.putalpha(upright.getchannel("A"))
    return picture


def _photo(
    image: Image.Image, enough_pixels: int, background: str, may_draft: bool = False
) -> Photo:
    width, height = image.size
    if width * height > MOST_PIXELS:
        raise _too_large()
    if not width * height:
        raise UnreadableError("it has no pixels")
    if may_draft:  # JPEG decodes at a half, a quarter or an eighth in a fraction of the time
        factor = _spare_factor(image, enough_pixels)
        image.draft(None, (width // factor, height // factor))
    upright = ImageOps.exif_transpose(image)
    picture = _rgb(upright, background)
    picture.info.clear()
    size = (width, height) if upright.size == image.size else (height, width)
    factor = _spare_factor(picture, enough_pixels)
    shrunk = (picture.width // factor, picture.height // factor)
    return Photo(picture.resize(shrunk, Image.Resampling.BOX), size)


def _spare_factor(image: Image.Image, enough_pixels: int) -> int:
    return max(1, min(int((image.width * image.height / enough_pixels) ** 0.5), *image.size))


def _rgb(image: Image.Image, background: str) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white
        image = Image.fromarray(_bytes(np.asarray(image)))
    if image.has_transparency_data:
        ground = Image.new("RGBA", image.size, background)
        image = Image.alpha_composite(ground, image.convert("RGBA"))
    return image.convert("RGB")


def _from_array(array: NDArray[Any]) -> Image.Image:
    grey = array.ndim == 2
    if not (grey or (array.ndim == 3 and array.shape[2] in COLOUR_CHANNELS)) or not array.size:
        raise UnreadableError(
            f"its shape is {array.shape}, not [height, width] or [height, width, 1, 3 or 4]"
        )
    if array.shape[0] * array.shape[1] > MOST_PIXELS:
        raise _too_large()
    return Image.fromarray(_bytes(array if grey or array.shape[2] > 1 else array[..., 0]))


def _bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "biuf":
        raise UnreadableError(f"it holds {values.dtype}, not numbers")
    lowest, highest = float(values.min()), float(values.max())
    unit = values.dtype.kind in "bf" and highest < UNIT_FLOATS
    if not (lowest > -0.5 and highest <= WHITES[-1]):
        raise UnreadableError(
            f"its values run from {lowest:g} to {highest:g}; scale them to 0-1, 0-255 or 0-65535"
        )
    white = 1 if unit else next(white for white in WHITES if highest <= white)
    return (values * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)


def _too_large() -> UnreadableError:
    return UnreadableError(f"it has over {MOST_PIXELS // 10**6} megapixels; shrink or crop it")
