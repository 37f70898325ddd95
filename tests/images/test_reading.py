import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from PIL.TiffImagePlugin import AppendingTiffWriter

from swiftcluster import palette, posterize
from tests.images.pictures import GREY_PRESS, LINEAR_GREY, LINEAR_RGB, logo, photo, rgb, rgba

STORED_AS = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_orientation_is_applied_once(orientation, suffix, tmp_path):
    exif, path = Image.Exif(), tmp_path / f"in.{suffix}"
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(STORED_AS[orientation](photo())).save(path, exif=exif)
    with Image.open(path) as opened:
        for source in (path, opened):
            posterize(source, 64, generator=0, output=tmp_path / "out.png")
            shown = ImageOps.exif_transpose(Image.open(tmp_path / "out.png"))
            assert np.abs(rgb(shown) - photo()).mean() < 10


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bit_ramp_gives_even_bands(suffix, tmp_path):
    ramp = np.linspace(0, 65535, 1024).astype(np.uint16)[None].repeat(4, axis=0)
    Image.fromarray(ramp).save(tmp_path / f"ramp.{suffix}")
    entries = sorted(palette(tmp_path / f"ramp.{suffix}", 4, generator=0))
    assert [entry.rgb[0] for entry in entries] == pytest.approx([32, 96, 159, 223], abs=3)
    assert [entry.share for entry in entries] == pytest.approx([0.25] * 4, abs=0.015)


@pytest.mark.parametrize(
    ("mode", "transparency"),
    [("1", None), ("1", 0), ("L", 120), ("LA", None), ("P", 3), ("P", bytes(range(0, 250, 9)))],
)
def test_modes_keep_their_pixels_and_transparency(mode, transparency, tmp_path):
    image = Image.fromarray(logo() if mode == "LA" else photo()).convert(mode)
    image.save(tmp_path / "in.png", transparency=transparency)
    posterize(tmp_path / "in.png", 10_000, output=tmp_path / "out.png")
    assert (rgba(Image.open(tmp_path / "out.png")) == rgba(Image.open(tmp_path / "in.png"))).all()


def test_sixteen_bit_transparency(tmp_path):
    grey = Image.fromarray(np.array([[1000, 1001, 65535]], np.uint16))
    grey.save(tmp_path / "in.png", transparency=1000)
    assert rgba(posterize(tmp_path / "in.png")).tolist() == [[[0] * 4, [4, 4, 4, 255], [255] * 4]]


def sixteen_bit_png(pixels, transparent):
    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">2I5B", len(pixels), 1, 16, 2, 0, 0, 0))
        + chunk(b"tRNS", struct.pack(">3H", *transparent))
        + chunk(b"IDAT", zlib.compress(b"\0" + np.array(pixels, ">u2").tobytes()))
        + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("color", [(0x8000, 0x4000, 0x2000), (0xFFFF,) * 3, (0, 0, 9), (0, 0, 0)])
def test_only_the_transparent_color_of_sixteen_bit_rgb_is_transparent(color, tmp_path):
    others = [(color[0] ^ 1, *color[1:]), (0, 0, 0x900), (1, 1, 1)]
    (path := tmp_path / "in.png").write_bytes(sixteen_bit_png([color, *others], color))
    expected = [[0] * 4] + [[*(sample >> 8 for sample in pixel), 255] for pixel in others]
    with Image.open(path) as opened:
        for source in path, opened:
            assert rgba(posterize(source)).tolist() == [expected]


def test_sixteen_bit_rgb_that_pillow_has_already_decoded(tmp_path):
    color = 0x8000, 0x4000, 0x2000
    (path := tmp_path / "in.png").write_bytes(sixteen_bit_png([color, (0, 0, 0)], color))
    with Image.open(path) as opened:
        opened.load()
        for source in opened, opened.copy():
            assert rgba(posterize(source)).tolist() == [[[0] * 4, [0, 0, 0, 255]]]


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize(("kind", "white"), [("<u2", 65535), (">u2", 65535), ("f4", 1)])
def test_a_tiff_in_which_white_is_zero(kind, white, compression, tmp_path):
    grey = photo()[..., 0]
    tags = {ExifTags.Base.PhotometricInterpretation: 0, ExifTags.Base.Orientation: 6}
    stored = Image.fromarray(np.rot90((255 - grey) * (white / 255)).astype(kind))
    stored.save(tmp_path / "in.tif", tiffinfo=tags, compression=compression)
    assert np.array_equal(rgb(posterize(tmp_path / "in.tif", 256))[..., 0], grey)


def test_a_twelve_bit_tiff(tmp_path):
    Image.frombytes("I;16", (4, 1), bytes.fromhex("000fff800444 0000")).save(tmp_path / "in.tif")
    sixteen, twelve = (struct.pack("<HHIH", 258, 3, 1, bits) for bits in (16, 12))
    (tmp_path / "in.tif").write_bytes((tmp_path / "in.tif").read_bytes().replace(sixteen, twelve))
    assert rgb(posterize(tmp_path / "in.tif"))[0, :, 0].tolist() == [0, 255, 128, 68]


@pytest.mark.parametrize("mark", [{254: 1}, {254: 3}, {255: 2}])
@pytest.mark.parametrize("pages", ["Pt", "tP", "PtPt", "t"])
def test_a_tiffs_thumbnails_are_not_pages(pages, mark, tmp_path):
    with AppendingTiffWriter(str(tmp_path / "in.tif"), new=True) as file:
        for page in pages:
            pixels, tags = (photo(), {}) if page == "P" else (photo(1, 6, 8), mark)
            Image.fromarray(pixels).save(file, "TIFF", tiffinfo=tags)
            file.newFrame()
    result = posterize(tmp_path / "in.tif", 10_000, output=tmp_path / "out.png")
    assert getattr(result, "n_frames", 1) == max(1, pages.count("P"))
    assert np.array_equal(rgb(result), photo() if "P" in pages else photo(1, 6, 8))


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "HSV", "LAB", "RGBX"])
def test_other_color_modes_become_rgb(mode):
    image = Image.new("RGB", (3, 3), (200, 60, 20)).convert(mode)
    assert palette(image)[0].rgb == pytest.approx((200, 60, 20), abs=3)


@pytest.mark.parametrize(
    ("mode", "profile", "grey"), [("CMYK", GREY_PRESS, 119), ("L", LINEAR_GREY, 188)], ids=["", ""]
)
def test_other_profiles_are_converted_to_srgb(mode, profile, grey, tmp_path):
    Image.new(mode, (8, 8), (0, 0, 0, 128)[-len(mode) :]).save(
        tmp_path / "in.jpg", icc_profile=profile
    )
    result = posterize(tmp_path / "in.jpg")
    assert np.abs(rgb(result) - grey).max() <= 2
    assert "icc_profile" not in result.info


@pytest.mark.parametrize("suffix", ["png", "webp", "tif", "jpg", "gif", "bmp"])
def test_rgb_profile_is_carried_over_or_else_applied(suffix, tmp_path):
    Image.new("RGB", (8, 8), (128,) * 3).save(tmp_path / "in.png", icc_profile=LINEAR_RGB)
    posterize(tmp_path / "in.png", output=tmp_path / f"out.{suffix}")
    result = Image.open(tmp_path / f"out.{suffix}")
    expected = (None, 188) if suffix in ("gif", "bmp") else (LINEAR_RGB, 128)
    assert (result.info.get("icc_profile"), rgb(result)[0, 0, 1]) == expected


@pytest.mark.parametrize(
    "form",
    [
        lambda pixels: pixels / 255,
        lambda pixels: pixels.astype(np.uint16) * 257,
        lambda pixels: pixels.tolist(),
        np.asfortranarray,
    ],
)
def test_arrays_of_any_kind(form):
    assert posterize(form(photo()), generator=0) == posterize(photo(), generator=0)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (photo() * 1.0, "0 to 1"),
        (np.full((2, 2), np.nan), "nan"),
        (np.zeros((3, 8, 8)), "shape"),
        (np.zeros((0, 8, 3), np.uint8), "no pixels"),
        (np.broadcast_to(np.uint8(0), (30_000, 30_000, 3)), "limit of 500,000,000"),
        (None, "a path, a Pillow image or an array"),
        ([], "empty"),
    ],
)
def test_bad_pictures_are_named(source, message):
    with pytest.raises((ValueError, TypeError), match=message):
        posterize(source)


@pytest.mark.parametrize("suffix", ["png", "jpg", "gif", "webp", "tif", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.002, 0.5])
def test_truncated_file(suffix, kept, tmp_path):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(photo()).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=rf"cut\.{suffix} is (damaged|not a picture)"):
        posterize(path)


@pytest.mark.parametrize(("side", "message"), [(30_000, "over the limit"), (14_200, "cut short")])
def test_only_pictures_past_the_limit_are_refused_by_their_header(side, message, tmp_path):
    Image.new("1", (1, 1)).save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes()[:44])
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(ValueError, match=message):
        posterize(path)


def test_a_phone_photo_with_a_depth_map_is_a_still(tmp_path):
    depth = Image.new("RGB", (8, 8))
    Image.fromarray(photo()).save(tmp_path / "in.jpg", "MPO", save_all=True, append_images=[depth])
    for source in (tmp_path / "in.jpg", Image.open(tmp_path / "in.jpg")):
        assert not hasattr(posterize(source), "n_frames")


def test_every_real_picture(real_data, tmp_path):
    paths = sorted((real_data / "images").glob("*/*"))
    assert paths
    for path in paths:
        posterize(path, 256, generator=0, output=tmp_path / "out.png")
        original, result = Image.open(path), Image.open(tmp_path / "out.png")
        assert result.info.get("gamma") == original.info.get("gamma")
        if original.mode == "I;16":
            original = Image.fromarray((np.asarray(original) >> 8).astype(np.uint8))
        seen = [rgba(image) for image in (ImageOps.exif_transpose(original), result)]
        over_black = [pixels[..., :3] * pixels[..., 3:] / 255 for pixels in seen]
        assert np.abs(over_black[0] - over_black[1]).mean() < 6, path.name
