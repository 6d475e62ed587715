"""Pixels of more than 8 bits."""

import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import outgrow
from outgrow.blackbox.upload import Limits, prepare_upload
from outgrow.data.images.decoding import decode
from outgrow.data.images.pictures import read_images
from outgrow.data.images.scales import Scale
from outgrow.runs.run_images import RunImages
from outgrow.server.inference.batcher import Batcher

from helpers import paint

COLOUR = np.random.default_rng(0).integers(0, 256, (24, 32, 3))
TWELVE_BITS = (COLOUR * 16).astype(np.uint16)
OPAQUE = np.full((24, 32), 65_535, np.uint16)


def distance(image, expected):
    return np.abs(np.asarray(image, int) - expected).max()


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(
    "write",
    [
        imagecodecs.png_encode,
        lambda pixels: imagecodecs.png_encode(np.dstack([pixels, OPAQUE])),
        lambda pixels: imagecodecs.tiff_encode(pixels, compression="lzw"),
        lambda pixels: imagecodecs.tiff_encode(pixels, byteorder=">"),
        lambda pixels: imagecodecs.tiff_encode(
            np.moveaxis(pixels, 2, 0).copy(), photometric="rgb", planarconfig="separate", compression="deflate"
        ),
    ],
)
def test_deep_colour_keeps_its_brightness_and_its_shades(write, bits):
    assert distance(decode(write((COLOUR << bits - 8).astype(np.uint16)), 256), COLOUR) <= 1


def test_deep_colour_is_turned_upright():
    content = imagecodecs.png_encode(np.rot90(TWELVE_BITS).copy())
    exif, chunk = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PngImagePlugin.putchunk(chunk, b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
    assert distance(decode(content[:33] + chunk.getvalue() + content[33:], 256), COLOUR) <= 1


@pytest.mark.parametrize("stray", [4096, 65_535])
def test_one_pixel_does_not_change_the_rest(stray):
    pixels = TWELVE_BITS.copy()
    pixels[0, 0] = stray
    assert distance(np.asarray(decode(imagecodecs.png_encode(pixels), 256))[1:], COLOUR[1:]) <= 1


@pytest.mark.parametrize(
    ("low", "high", "pixel_type", "black", "white"),
    [
        (0, 4096, "uint16", 0, 4095),
        (0, 40, "uint16", 0, 255),
        (-1024, 3071, "int16", -1023, 4095),
        (-0.02, 1.02, "float32", 0, 1),
        (0, 1.5, "float32", 0, 3),
        (-1, 1, "float32", -1, 1),
        (0, 100, "float64", 0, 255),
    ],
)
def test_the_scale_is_the_usual_range_that_holds_the_values(low, high, pixel_type, black, white):
    pixels = np.tile(np.array([low, high], pixel_type), (8, 4))
    assert read_images(pixels).scales == [Scale(pixel_type, black, white)]


def test_a_folder_shares_one_scale_for_each_type(tmp_path):
    (tmp_path / "bright.png").write_bytes(imagecodecs.png_encode(TWELVE_BITS))
    (tmp_path / "dark.png").write_bytes(imagecodecs.png_encode(TWELVE_BITS // 8))
    Image.fromarray(COLOUR[..., 0].astype(np.float32) / 255).save(tmp_path / "float.tif")
    Image.fromarray(COLOUR.astype(np.uint8)).save(tmp_path / "plain.png")
    bright, dark, floats, plain = read_images(tmp_path).pictures
    assert distance(bright.decode(256), COLOUR) <= 1
    assert distance(dark.decode(256), COLOUR / 8) <= 1
    assert distance(Image.open(io.BytesIO(prepare_upload(dark, Limits()).content)), COLOUR / 8) <= 1
    assert distance(floats.decode(256), COLOUR[..., :1]) == 0
    assert distance(plain.decode(256), COLOUR) == 0
    assert plain.pixels_key == plain.digest  # under which earlier releases cached its features


def test_a_run_treats_a_lone_dark_image_as_it_did_in_the_folder(adapt, swatches):
    for path in (swatches / "images").rglob("*.png"):
        path.write_bytes(imagecodecs.png_encode(np.asarray(Image.open(path), np.uint16) * 16))
    dark = swatches / "images/dark.png"
    dark.write_bytes(imagecodecs.png_encode(np.asarray(paint("red", 0), np.uint16)))
    fitted = adapt(out=swatches / "run")
    row = fitted.images.names.index("dark.png")
    in_the_folder = fitted.model.embed(fitted.images)[1][0][row]
    alone = fitted.model.embed(read_images(dark))[1][0][0]
    assert np.abs(alone - in_the_folder).max() > 0.1  # so the cache tells the two scales apart

    run = outgrow.load_run(swatches / "run")
    expected = (
        outgrow.predict(run, fitted.images).iloc[row]["unfamiliar"],
        fitted.model.predict_proba(fitted.images)[row],
    )
    assert outgrow.predict(run, dark)["unfamiliar"][0] == pytest.approx(expected[0], abs=1e-4)
    np.testing.assert_allclose(run.model.predict_proba(dark)[0], expected[1], atol=1e-4)
    batcher = Batcher(run.model, lambda size: None)
    served = batcher.submit(dark.read_bytes()).result()
    batcher.close()
    np.testing.assert_allclose(served.probabilities, expected[1], atol=0.02)
    assert np.asarray(RunImages(run).get(row).decode(256)).max() <= 16

    outgrow.Review(swatches / "run").refit(report=False)
    assert outgrow.load(swatches / "run").scales == [Scale("uint16", 0, 4095)]


def test_an_image_too_bright_for_the_runs_scale_is_not_washed_out():
    images = read_images((COLOUR * 257).astype(np.uint16), scales=[Scale("uint16", 0, 4095)])
    assert distance(images.pictures[0].decode(256), COLOUR) == 0
