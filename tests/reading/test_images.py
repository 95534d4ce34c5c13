import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

from wonted.errors import WontedError
from wonted.reading.image_sources import FORMATS, holds_images, list_images
from wonted.reading.images import UnreadableError, _formats, encode, read_ahead, read_photo

GREY = np.add.outer(np.arange(40), 3 * np.arange(60)).astype(np.uint8)
COLOUR = np.dstack([GREY, GREY[::-1], 255 - GREY])


def seen(image, **options):
    return np.asarray(read_photo(image, **options).picture).astype(int)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "png"), ("P", "png"), ("P", "gif"), ("RGBA", "png"), ("CMYK", "jpg"), ("CMYK", "tif")],
)
def test_every_colour_mode_gives_the_picture(tmp_path, mode, suffix):
    Image.fromarray(COLOUR).convert(mode, palette=Image.Palette.ADAPTIVE).save(
        file := tmp_path / f"part.{suffix}"
    )
    expected = (
        np.asarray(Image.fromarray(COLOUR).convert("L"))[..., None] if mode == "L" else COLOUR
    )
    assert np.abs(seen(file) - expected).mean() < 3


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("white", [65535, 4095])
def test_16_bit_files_are_neither_white_nor_black(tmp_path, suffix, white):
    Image.fromarray((GREY * (white / 255)).astype(np.uint16)).save(file := tmp_path / f"a.{suffix}")
    assert_allclose(seen(file)[..., 0], GREY, atol=1)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("white", [65535, 4095])
@pytest.mark.parametrize("alpha", [[], [np.full_like(GREY, 65535, np.uint16)]])
def test_16_bit_colour_files_are_neither_white_nor_black(tmp_path, suffix, white, alpha):
    deep = (COLOUR[..., ::-1] * (white / 255)).astype(np.uint16)
    cv2.imwrite(file := tmp_path / f"a.{suffix}", np.dstack([deep, *alpha]))
    assert_allclose(seen(file), COLOUR, atol=1)


def test_a_16_bit_colour_photo_is_turned_upright():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    png = cv2.imencode(".png", np.rot90(COLOUR)[..., ::-1] * np.uint16(257))[1].tobytes()
    chunk = b"eXIf" + exif.tobytes().removeprefix(b"Exif\0\0")
    framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    assert_array_equal(seen(png[:33] + framed + png[33:]), COLOUR)


def test_a_jfif_file_is_a_photo(tmp_path):
    Image.fromarray(COLOUR).save(file := tmp_path / "saved.jfif", "JPEG")
    assert list_images(tmp_path) == [file]
    assert np.abs(seen(file) - COLOUR).mean() < 3


def test_a_format_that_this_pillow_lacks_does_not_stop_the_others(monkeypatch):
    monkeypatch.setitem(FORMATS, ".new", "ANEW")
    _formats.cache_clear()
    assert_array_equal(seen(encode(Image.fromarray(COLOUR))), COLOUR)


def test_what_lies_under_transparency_is_not_seen():
    assert (seen(np.dstack([COLOUR, np.zeros_like(GREY)])) == 255).all()


@pytest.mark.parametrize(
    "array", [COLOUR / 255, COLOUR.astype(float), COLOUR.astype(int), COLOUR * np.uint16(257)]
)
def test_arrays_of_any_usual_range_give_the_same_picture(array):
    assert_array_equal(seen(array), COLOUR)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_photo_is_turned_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(COLOUR)).save(file := tmp_path / f"phone.{suffix}", exif=exif)
    assert np.abs(seen(file) - COLOUR).mean() < 3
    assert read_photo(file, enough_pixels=500).size == (60, 40)


def test_a_large_photo_is_shrunk_once_and_for_all():
    big = Image.fromarray(COLOUR).resize((1203, 801))
    photo = read_photo(encode(big, "JPEG"), enough_pixels=20_000)
    assert photo.size == big.size
    assert 20_000 <= photo.picture.width * photo.picture.height < 80_000
    assert_array_equal(seen(encode(photo.picture), enough_pixels=20_000), photo.picture)


def png_that_claims(side):
    png = encode(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (png_that_claims(10_000), "80 megapixels"),
        (png_that_claims(100_000), "80 megapixels"),
        (b"", "not an image"),
        (encode(Image.fromarray(COLOUR), "EPS"), "not an image"),
        (encode(Image.fromarray(COLOUR), "JPEG")[:-200], "truncated"),
        (
            encode(
                Image.new("L", (9, 9)),
                "TIFF",
                append_images=[Image.new("L", (9, 9))],
                save_all=True,
            ),
            "several",
        ),
        (np.full((40, 40, 3), np.nan), "values run"),
        (COLOUR - 128.0, "values run"),
        (np.zeros((40, 40, 7)), "shape"),
    ],
    ids=range(9),
)
def test_an_unreadable_image_says_why(image, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_photo(image)


def test_reading_ahead_keeps_the_order_and_goes_on_past_a_failure():
    images = [Image.new("L", (side, side)) for side in range(1, 12)]
    broken, *photos = read_ahead([b"", *images], 1000)
    assert isinstance(broken, UnreadableError)
    assert [photo.size for photo in photos] == [image.size for image in images]


def test_a_folder_gives_its_images_at_any_depth_and_nothing_else(tmp_path):
    wanted = ["A.JPG", "phone.heic", "day/night/b.png"]
    for name in [*wanted, ".DS_Store", "Thumbs.db", "._A.JPG", ".cache/c.png", "A.JPG.heat.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert holds_images(tmp_path)
    assert list_images(tmp_path) == [tmp_path / name for name in wanted]


def test_a_folder_without_images_is_refused(tmp_path):
    (tmp_path / "log.csv").touch()
    assert not holds_images(tmp_path)
    with pytest.raises(WontedError, match="holds no images"):
        list_images(tmp_path)


@pytest.mark.parametrize(
    ("source", "count"),
    [
        (GREY, 1),
        (COLOUR, 1),
        (np.stack([GREY] * 5), 5),
        (np.stack([COLOUR] * 3), 3),
        ([COLOUR, Image.new("L", (9, 9))], 2),
    ],
)
def test_arrays_and_lists_are_images(source, count):
    assert holds_images(source)
    assert len(list_images(source)) == count


@pytest.mark.parametrize(
    "source", ["pump.csv", [], [1.0, 2.0], GREY / 255, GREY[:, :8], pd.DataFrame(GREY)]
)
def test_tables_are_not_images(source):
    assert not holds_images(source)


def test_telling_the_kind_imports_no_image_library():
    code = "import sys, wonted.reading.image_sources; print({'PIL', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_array_with_its_colours_first_is_not_taken_for_three_photos():
    with pytest.raises(WontedError, match="transpose"):
        list_images(np.zeros((3, 40, 40), np.uint8))
