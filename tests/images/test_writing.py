import pickle

import numpy as np
import pytest
from PIL import ExifTags, Image

from swiftcluster import posterize
from tests.images.pictures import distinct, logo, photo, played, rgba

DURATIONS = [40, 250, 70, 100]
ANIMATED = ["gif", "png", "webp"]


def animation(path, **options):
    frames = [Image.fromarray(photo(seed)) for seed in range(4)]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=DURATIONS, **options)
    return path


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_the_result_saves_itself_exactly(suffix, tmp_path):
    result = pickle.loads(pickle.dumps(posterize(logo(), 16, generator=0)))
    result.putpixel((0, 0), 0)
    result.save(tmp_path / f"saved.{suffix}")
    expected, found = rgba(result), rgba(Image.open(tmp_path / f"saved.{suffix}"))
    assert (found == expected)[expected[..., 3] > 0].all()
    assert (found[..., 3] == expected[..., 3]).all()


def test_the_result_refuses_to_lose_its_transparency(tmp_path):
    for suffix in "bmp", "gif", "jpg":
        with pytest.raises(ValueError, match=r"cannot hold .*transparency"):
            posterize(logo(), 16, generator=0).save(tmp_path / f"saved.{suffix}")
    posterize(photo()).save(tmp_path / "other.pcx")
    assert Image.open(tmp_path / "other.pcx").mode == "P"


def test_an_opaque_palette_keeps_what_is_half_opaque():
    result = rgba(posterize(logo(), palette=["navy", "ff8000"]))
    assert ((result[..., 3] == 255) == (logo()[..., 3] > 127)).all()


@pytest.mark.parametrize("source", ANIMATED)
@pytest.mark.parametrize("target", ANIMATED)
def test_animation_keeps_frames_and_timing(source, target, tmp_path):
    path = animation(tmp_path / f"in.{source}", loop=2 if source == "gif" else 3)
    result = posterize(path, 16, generator=0, output=tmp_path / f"out.{target}")
    result.save(tmp_path / f"saved.{target}")
    frames, durations = played(result)
    assert (len(distinct(frames)), durations) == (16, DURATIONS)
    assert np.abs(frames - played(Image.open(path))[0]).mean() < 20
    for name in ("out", "saved"):
        written = Image.open(tmp_path / f"{name}.{target}")
        assert written.info["loop"] == (2 if target == "gif" else 3)
        assert (played(written)[0] == frames).all()
        assert played(written)[1] == DURATIONS


@pytest.mark.parametrize("target", ANIMATED)
@pytest.mark.parametrize("blank", [0, 2, None])
def test_transparent_frames_leave_no_trail(target, blank, tmp_path):
    pixels = np.zeros((4, 20, 20, 4), np.uint8)
    for index in range(4):
        pixels[index, 4 * index : 4 * index + 6, 3:9] = 60 * index, 0, 0, 255 * (index != blank)
    if blank is None:
        pixels[0, ..., 3] = 255
    first, *rest = map(Image.fromarray, pixels)
    first.save(tmp_path / "in.png", save_all=True, append_images=rest, duration=DURATIONS)
    posterize(tmp_path / "in.png", output=tmp_path / f"out.{target}")
    frames, durations = played(Image.open(tmp_path / f"out.{target}"))
    assert durations == DURATIONS
    assert (tmp_path / f"out.{target}").read_bytes().count(b"GIF8") == (target == "gif")
    assert (frames == pixels * (pixels[..., 3:] > 0)).all()


@pytest.mark.parametrize("target", ANIMATED)
def test_frames_that_become_alike_keep_their_time(target, tmp_path):
    first, *rest = (Image.new("L", (9, 9), grey) for grey in (0, 9, 240, 250))
    first.save(tmp_path / "in.png", save_all=True, append_images=rest, duration=DURATIONS)
    result = posterize(tmp_path / "in.png", 2, output=tmp_path / f"out.{target}")
    assert played(result)[1] == DURATIONS
    assert played(Image.open(tmp_path / f"out.{target}"))[1] == [290, 170]


def test_a_gif_that_plays_once_still_does(tmp_path):
    posterize(animation(tmp_path / "in.gif"), output=tmp_path / "out.gif")
    assert "loop" not in Image.open(tmp_path / "out.gif").info


def test_the_still_of_an_animated_png_is_not_a_frame(tmp_path):
    assert posterize(animation(tmp_path / "in.png", default_image=True)).n_frames == 3


def test_an_open_animation_is_left_on_its_frame_and_the_result_pickles(tmp_path):
    image = Image.open(animation(tmp_path / "in.gif"))
    image.seek(2)
    result = pickle.loads(pickle.dumps(posterize(image)))
    assert (image.tell(), played(result)[1]) == (2, DURATIONS)


def test_pages_of_different_sizes(tmp_path):
    pages = [Image.fromarray(photo(0)), Image.fromarray(photo(1, 10, 10))]
    pages[0].save(tmp_path / "in.tif", save_all=True, append_images=pages[1:])
    posterize(tmp_path / "in.tif", output=tmp_path / "out.tif")
    assert Image.open(tmp_path / "out.tif").n_frames == 2
    with pytest.raises(ValueError, match="different sizes"):
        posterize(tmp_path / "in.tif", output=tmp_path / "out.png")


@pytest.mark.parametrize("colors", [8, 300])
@pytest.mark.parametrize(
    ("pixels", "suffix"),
    [(photo(), suffix) for suffix in ("PNG", "webp", "tif", "bmp")]
    + [(logo(), suffix) for suffix in ("png", "webp", "tif")],
)
def test_files_hold_the_result_exactly(pixels, suffix, colors, tmp_path):
    result = posterize(pixels, colors, output=tmp_path / f"out.{suffix}")
    assert (rgba(Image.open(tmp_path / f"out.{suffix}")) == rgba(result)).all()


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_files_are_palette_images(suffix, tmp_path):
    pixels = logo()
    pixels[pixels[..., 3] > 0, 3] = 255
    result = posterize(pixels, 256, output=tmp_path / f"out.{suffix}")
    written = Image.open(tmp_path / f"out.{suffix}")
    assert written.mode == "P"
    assert (rgba(written) == rgba(result)).all()


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "gif"])
def test_no_location_is_carried_over(suffix, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "Secret"}
    Image.fromarray(photo()).save(tmp_path / "in.jpg", exif=exif, xmp=b"Secret", comment="Secret")
    assert (tmp_path / "in.jpg").read_bytes().count(b"Secret") == 3
    result = posterize(tmp_path / "in.jpg", output=tmp_path / f"out.{suffix}")
    assert b"Secret" not in (tmp_path / f"out.{suffix}").read_bytes()
    assert set(result.info) <= {"dpi"}


@pytest.mark.parametrize(
    ("pixels", "colors", "name", "message"),
    [
        (logo(), 8, "out.jpg", "cannot hold transparency"),
        (logo(), 32, "out.gif", "cannot hold partial transparency"),
        (photo(), 300, "out.gif", "more than 256 colours"),
        (None, 8, "out.jpg", "cannot hold 4 frames"),
        (np.zeros((1, 20_000), np.uint8), 8, "out.webp", "16383 pixels"),
        (photo(), 8, "out.txt", r"end it with one of \.png"),
    ],
)
def test_a_refused_output_loses_nothing(pixels, colors, name, message, tmp_path):
    source = animation(tmp_path / "in.gif") if pixels is None else pixels
    (tmp_path / name).write_text("earlier")
    before = set(tmp_path.iterdir())
    with pytest.raises(ValueError, match=message):
        posterize(source, colors, output=tmp_path / name)
    assert ((tmp_path / name).read_text(), set(tmp_path.iterdir())) == ("earlier", before)


def test_the_input_is_never_overwritten(tmp_path):
    Image.fromarray(photo()).save(path := tmp_path / "in.png")
    (tmp_path / "link.png").symlink_to(path)
    for source, output in [(path, path), (path, tmp_path / "link.png"), (Image.open(path), path)]:
        with pytest.raises(ValueError, match="never overwritten"):
            posterize(source, output=output)
