import json

import pytest
from click.testing import CliRunner
from PIL import Image

import swiftcluster
from swiftcluster.cli.images import palette, posterize
from tests.images.pictures import photo, rgb


@pytest.fixture(autouse=True)
def _two_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    Image.fromarray(photo(1)).save("a.png")
    Image.fromarray(photo(2)).save("b.jpg")


def run(command, arguments, **options):
    result = CliRunner().invoke(command, arguments.split(), catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_seed_is_0_by_default():
    assert run(palette, "a.png -k 40 --json") == run(palette, "a.png -k 40 --json --seed 0")


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--colors 5 --dither", {"colors": 5, "dither": True}),
        ("--dither-strength 0.5 --color-space oklab", {"dither": 0.5, "color_space": "oklab"}),
        ("--pin red,rgb(1,2,3) --pin 0f0", {"pinned": ["red", (1, 2, 3), "lime"]}),
        ("--palette black,#fff", {"palette": ["black", "white"]}),
    ],
)
def test_posterize_does_what_the_library_does(arguments, options):
    assert run(posterize, f"a.png -o out.png --seed 4 {arguments}") == ""
    expected = swiftcluster.posterize("a.png", generator=4, **options)
    assert (rgb(Image.open("out.png")) == rgb(expected)).all()


@pytest.mark.parametrize("shared", [False, True])
def test_several_pictures(shared, tmp_path):
    (tmp_path / "out").mkdir()
    run(posterize, "a.png b.jpg -o out" + " --shared-palette" * shared)
    assert (Image.open("out/a.png").getpalette() == Image.open("out/b.png").getpalette()) == shared


def test_palette_from_a_picture():
    run(posterize, "a.png -o first.png")
    run(posterize, "b.jpg -o second.png --palette first.png")
    first, second = (Image.open(name).getpalette() for name in ("first.png", "second.png"))
    assert sorted(first) == sorted(second)


def test_nothing_is_written_if_any_input_would_be_lost(tmp_path):
    with pytest.raises(ValueError, match="never overwritten"):
        run(posterize, "b.jpg a.png -o .")
    assert not (tmp_path / "b.png").exists()


def test_palette_as_json_and_as_swatches():
    entries = swiftcluster.palette("a.png", 3, generator=1)
    printed = json.loads(run(palette, "a.png --colors 3 --seed 1 --json"))
    assert printed == [{"rgb": list(e.rgb), "hex": e.hex, "share": e.share} for e in entries]
    plain = run(palette, "a.png --colors 3 --seed 1")
    assert [line.split()[0] for line in plain.splitlines()] == [entry.hex for entry in entries]
    assert "\x1b" not in plain
    swatch = "\x1b[48;2;{};{};{}m".format(*entries[0].rgb)
    assert swatch in run(palette, "a.png --colors 3 --seed 1", color=True)
