import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from swiftcluster import palette, posterize
from swiftcluster.images.counting import Histogram
from swiftcluster.images.spaces import Space
from tests.images.pictures import distinct, logo, photo, rgb, rgba

STRIPES = np.repeat(distinct(photo())[::200][None, :12], 5, axis=1).repeat(4, axis=0)


def assert_nearest(source, result):
    squares = np.square(source[..., None, :] - distinct(result)).sum(axis=-1)
    assert (np.square(source - result).sum(axis=-1) == squares.min(axis=-1)).all()


@pytest.mark.conformance
@pytest.mark.parametrize("colors", [1, 2, 8, 64, 256, 300])
def test_each_pixel_gets_its_nearest_of_exactly_the_colors_asked_for(colors):
    result = posterize(photo(), colors, generator=1)
    assert result.mode == ("P" if colors <= 256 else "RGB")
    assert len(distinct(rgb(result))) == colors
    assert colors > 256 or len(result.getpalette()) == 3 * colors
    assert_nearest(photo(), rgb(result))


@settings(max_examples=60)
@given(
    arrays(np.uint8, (6, 7, 3), elements=st.integers(0, 3), fill=st.nothing()), st.integers(1, 40)
)
def test_rounding_loses_no_color(pixels, colors):
    result = rgb(posterize(pixels, colors, generator=0))
    assert len(distinct(result)) == min(colors, len(distinct(pixels)))
    assert_nearest(pixels, result)


@settings(max_examples=60)
@given(
    arrays(
        np.uint8, (5, 6, 4), elements=st.sampled_from([0, 1, 2, 128, 254, 255]), fill=st.nothing()
    ),
    st.integers(2, 32),
    st.sampled_from(["rgb", "oklab"]),
    st.booleans(),
)
def test_clear_stays_clear_and_opaque_stays_opaque(pixels, colors, space, dither):
    result = rgba(posterize(pixels, colors, generator=0, color_space=space, dither=dither))
    extreme = np.isin(pixels[..., 3], [0, 255])
    assert (result[extreme, 3] == pixels[extreme, 3]).all()
    present = len(distinct(rgba(Image.fromarray(pixels))))
    assert dither or len(distinct(result)) == min(colors, present)


@pytest.mark.parametrize("colors", range(2, 13))
def test_stripes_give_exactly_that_many(colors):
    assert len(distinct(rgb(posterize(STRIPES, colors)))) == colors


@pytest.mark.parametrize("colors", [12, 13, 10**9])
@pytest.mark.parametrize("dither", [False, True])
def test_with_colors_to_spare_the_picture_is_unchanged(colors, dither):
    assert (rgb(posterize(STRIPES, colors, dither=dither)) == STRIPES).all()


def test_white_picture():
    assert palette(Image.new("RGB", (9, 9), "white")) == [((255, 255, 255), "#ffffff", 1.0)]


def test_opaque_alpha_changes_nothing():
    image = Image.fromarray(photo())
    assert posterize(image, generator=3) == posterize(image.convert("RGBA"), generator=3)


def test_one_seed_gives_one_result_on_any_threads():
    pixels = photo(height=300, width=400)
    assert posterize(pixels, generator=3, threads=1) == posterize(pixels, generator=3, threads=3)


@pytest.mark.parametrize("colors", [16, 300])
def test_soft_edges_are_kept_and_hidden_colors_have_no_influence(colors):
    first, second = (rgba(posterize(logo(seed), colors, generator=1)) for seed in (1, 2))
    assert (first == second).all()
    alpha = logo()[..., 3]
    assert np.abs(first[..., 3] - alpha)[(alpha > 0) & (alpha < 255)].mean() < 25
    assert palette(logo(1), generator=1) == palette(logo(2), generator=1)


@pytest.mark.parametrize("options", [{}, {"dither": True}, {"color_space": "oklab"}])
def test_pinned_red_survives(options):
    pixels = np.zeros((100, 250, 3), np.uint8)
    pixels[..., 2] = np.arange(250)
    pixels[50, 100:150] = 255, 0, 0
    result = rgb(posterize(pixels, 3, pinned=["red"], generator=0, **options))
    assert ((result == (255, 0, 0)).all(axis=-1) == (pixels[..., 0] == 255)).all()
    assert palette(pixels, 3, pinned="f00")[-1] == ((255, 0, 0), "#ff0000", 0.002)


def test_given_palette():
    result = posterize(photo(), palette=["black", "#fff", (255, 0, 0), "0000ff"])
    assert result.getpalette() == [0, 0, 0, 255, 255, 255, 255, 0, 0, 0, 0, 255]
    assert_nearest(photo(), rgb(result))
    assert (distinct(rgb(posterize(photo(), palette=result))) == distinct(rgb(result))).all()


def test_given_palette_keeps_the_background_clear():
    result = rgba(posterize(logo(), palette=["black", "white"]))
    assert not result[logo()[..., 3] == 0].any()


def test_palette_is_what_posterize_uses():
    entries, result = palette(photo(), 6, generator=5), rgb(posterize(photo(), 6, generator=5))
    shares = [entry.share for entry in entries]
    assert shares == sorted(shares, reverse=True)
    assert shares == pytest.approx([(result == entry.rgb).all(axis=-1).mean() for entry in entries])
    assert_nearest(photo(), rgb(posterize(photo(), palette=entries)))


def test_palette_weighs_by_opacity():
    pixels = np.array([[[255, 0, 0, 255], [255, 0, 0, 51], [0, 0, 255, 102], [0, 9, 0, 0]]])
    assert [entry.share for entry in palette(pixels)] == pytest.approx([0.75, 0.25])
    assert palette(pixels[:, 3:]) == []


def test_pictures_share_a_palette():
    first, second = posterize([photo(1), Image.fromarray(photo(2, 20, 30))], 8)
    assert first.getpalette() == second.getpalette()
    assert len(distinct(np.vstack([distinct(rgb(first)), distinct(rgb(second))]))) == 8


def test_oklab_has_the_published_values_and_an_inverse():
    space = Space("oklab", has_alpha=False)
    red = space.points(np.array([[255, 0, 0, 255]], np.uint8))
    assert red[0] / 255 == pytest.approx([0.62796, 0.22486, 0.12585], abs=1e-4)
    colors = np.insert(distinct(photo()), 3, 255, axis=1)
    assert (space.colors(space.points(colors)) == colors).all()


def plain_dither(pixels, entries, strength):
    height, width, _ = pixels.shape
    errors, result = np.zeros((height + 1, width + 2, 3)), np.zeros_like(pixels)
    gaps = np.sort(np.linalg.norm(entries - entries[:, None], axis=2))[:, 1]
    for row in range(height):
        step = -1 if row % 2 else 1
        for column in range(width)[::step]:
            distances = np.linalg.norm(entries - pixels[row, column], axis=1)
            reach = distances.min() + gaps[distances.argmin()] / 2
            wanted = pixels[row, column] + errors[row, column + 1].clip(-reach, reach)
            result[row, column] = entries[np.square(entries - wanted).sum(axis=1).argmin()]
            for down, along, share in ((0, 1, 7), (1, -1, 3), (1, 0, 5), (1, 1, 1)):
                error = (wanted - result[row, column]) * strength * share / 16
                errors[row + down, column + 1 + along * step] += error
    return result


@pytest.mark.conformance
@pytest.mark.parametrize(("colors", "strength"), [(2, 1), (17, 0.5), (300, 1)])
@pytest.mark.parametrize("width", [1, 23])
def test_dithering_is_floyd_steinberg(colors, strength, width, monkeypatch):
    monkeypatch.setattr("swiftcluster.images.matching._DITHERED_AT_ONCE", 4000)
    pixels, entries = photo(2, 19, width), np.random.default_rng(0).integers(256, size=(colors, 3))
    result = posterize(pixels, palette=entries, dither=strength)
    assert (rgb(result) == plain_dither(pixels, entries, strength)).all()


@pytest.mark.parametrize("grey", [8, 64, 128, 240])
def test_dithering_keeps_the_tone(grey):
    result = posterize(np.full((200, 200), grey), palette=["black", "white"], dither=True)
    assert rgb(result).mean() == pytest.approx(grey, abs=1.5)


def test_a_color_that_the_palette_cannot_mix_gets_no_specks():
    pixels = np.full((60, 60, 3), (30, 30, 20))
    result = posterize(pixels, palette=[(30, 0, 0), (90, 10, 0), "white"], dither=True)
    assert rgb(result).max() < 255


@pytest.mark.conformance
def test_histogram_counts_as_numpy_does():
    pixels = np.random.default_rng(0).integers(90, size=(600, 700, 3), dtype=np.uint8)
    histogram = Histogram()
    numbers = histogram.add_frame(Image.fromarray(pixels))
    assert (histogram.colors[numbers, :3] == pixels).all()
    assert len(histogram) == len(np.unique(pixels @ [1, 256, 65536]))
    assert (histogram.counts == np.bincount(numbers.ravel())).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colors": 0}, "colors is 0"),
        ({"colors": 2.5}, "whole number"),
        ({"colors": 1}, "transparency takes one"),
        ({"dither": 2}, "from 0 to 1"),
        ({"dither": "yes"}, "True, False"),
        ({"color_space": "hsv"}, "oklab"),
        ({"pinned": ["reddish"]}, "'reddish', which is not a colour"),
        ({"pinned": [(256, 0, 0)]}, "not a colour"),
        ({"pinned": ["red", "blue"], "colors": 1}, "2 colours are pinned"),
        ({"palette": []}, "no visible colour"),
        ({"palette": ["red"], "pinned": ["blue"]}, "nothing to pin"),
        ({"palette": ["red"], "colors": 5}, "the palette has 1"),
        ({"palette": Image.fromarray(photo())}, "256 or fewer"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        posterize(logo(), **options)
