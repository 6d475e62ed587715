"""Files as phones and cameras write them, faults included."""

import io
import os
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageFile, ImageOps

import outgrow
from outgrow.blackbox.upload import Limits, prepare_upload
from outgrow.cli import display
from outgrow.data.images.decoding import UnreadableImage, check_start, decode
from outgrow.data.images.pictures import read_images
from outgrow.util.folders import walk

from helpers import encoded, paint

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")

RAMP = np.add.outer(np.arange(0, 128, 4), np.arange(0, 128, 2)).astype(np.uint8)  # no two corners are alike
UPRIGHT = Image.fromarray(RAMP).convert("RGB")
SIDEWAYS = UPRIGHT.transpose(Image.Transpose.ROTATE_90)
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8))


def saved(image, kind, **options):
    if kind != "HEIF":
        return encoded(image, kind, **options)
    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, quality=90, **options)
    return file.getvalue()


def is_upright(image):
    return image.size == UPRIGHT.size and np.abs(np.asarray(image, int) - RAMP[..., None]).max() <= 8


def exif_block(*entries):
    """Each entry is a tag, a type, a count and four bytes of value."""
    fields = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + fields + bytes(4)


TURNED = 0x0112, 3, 1, b"\x06"


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_a_phones_photo_is_turned_once_wherever_it_goes(tmp_path, kind):
    content = saved(SIDEWAYS, kind, exif=exif_block(TURNED))
    assert b"irot" in content
    check_start(content[:64], len(content))
    (tmp_path / "photo").write_bytes(content)
    (picture,) = read_images(tmp_path).pictures
    upload = prepare_upload(picture, Limits())
    assert upload.media_type == "image/jpeg"
    for image in (picture.decode(256), *(Image.open(io.BytesIO(f)) for f in (upload.content, picture.preview(64, 90)))):
        assert is_upright(ImageOps.exif_transpose(image))
    with pytest.raises(UnreadableImage, match="damaged"):
        decode(content[:-40], 256)
    assert "HEIF" not in Image.OPEN


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("channels", [1, 3])
def test_avif_and_heic_are_scaled_by_the_depth_that_they_state(bits, channels):
    dark = np.dstack([RAMP // 4] * channels).squeeze().astype(np.uint16)
    heic, mode = io.BytesIO(), f"{'L' if channels == 1 else 'RGB'};{bits}"
    pillow_heif.encode(mode.replace("L", "I"), UPRIGHT.size, (dark << bits - 8).tobytes(), heic, quality=95)
    avif = imagecodecs.avif_encode(dark << bits - 8, level=95, speed=10, bitspersample=bits)
    for content in (heic.getvalue(), avif):
        assert np.abs(np.asarray(decode(content, 256), int) - RAMP[..., None] // 4).max() <= 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_malformed_exif_field_does_not_lose_the_rotation(kind):
    resolution_as_text = 0x011A, 2, 3, b"72"
    assert is_upright(decode(saved(SIDEWAYS, kind, exif=exif_block(TURNED, resolution_as_text)), 256))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
def test_exif_that_is_not_exif_is_passed_over(tmp_path, kind):
    content = saved(UPRIGHT, kind, exif=exif_block((0x010F, 2, 4, b"abc")))
    for header in (b"II*\0", b"MM\0*"):
        content = content.replace(header, b"text")
    if kind == "PNG":  # whose chunks have checksums
        content = saved(UPRIGHT, kind, exif=b"Exif\0\0text")
    assert b"text" in content
    (tmp_path / "photo").write_bytes(content)
    assert is_upright(read_images(tmp_path).pictures[0].decode(256))


@pytest.mark.parametrize(("kind", "field"), [("JPEG", (5, 1, b"\xff\xff")), ("TIFF", (2, 3, b"72"))])
def test_a_resolution_that_stops_pillow_does_not_lose_the_picture(tmp_path, kind, field):
    in_centimetres = 0x0128, 3, 1, b"\x03"
    content = saved(SIDEWAYS, kind, exif=exif_block(TURNED, (0x011A, 3, 1, b"H"), (0x011B, 3, 1, b"H"), in_centimetres))
    place = content.index(b"\x1a\x01") + 2
    (tmp_path / "photo").write_bytes(content[:place] + struct.pack("<HI4s", *field) + content[place + 10 :])
    with pytest.raises(Image.UnidentifiedImageError):
        Image.open(tmp_path / "photo")
    assert is_upright(read_images(tmp_path).pictures[0].decode(256))


def test_an_image_in_memory_may_have_bad_exif_too():
    image = UPRIGHT.copy()
    image.info["exif"] = b"Exif\0\0text"
    assert is_upright(read_images(image).pictures[0].decode(256))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_may_lack_its_last_bytes_but_not_half(mode, options):
    whole = encoded(Image.merge(mode, (NOISE.split() * 2)[: len(mode)]), "JPEG", **options)
    for missing in (1, 2, 300):
        assert (np.asarray(decode(whole[:-missing], 256))[:200] == np.asarray(decode(whole, 256))[:200]).all()
    with pytest.raises(UnreadableImage, match="truncated"):
        decode(whole[: len(whole) // 2], 256)
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


def test_a_cut_jpeg_is_listed_even_when_its_features_are_cached(adapt, swatches, capsys):
    thumbnail = b"Exif\0\0" + encoded(UPRIGHT, "JPEG")  # with an end marker of its own
    whole, folder = encoded(NOISE, "JPEG", exif=thumbnail), swatches / "images"
    (folder / "cut.jpg").write_bytes(whole[:-200])
    (folder / "half.jpg").write_bytes(whole[: len(whole) // 2])
    (folder / "with-video.jpg").write_bytes(whole + b"a video")
    run = adapt(out=swatches / "run", method="zero-shot")
    assert run.summary["cut_short"] == ["cut.jpg"]
    assert [entry["image"] for entry in run.summary["skipped"]] == ["half.jpg"]

    display.show_run(outgrow.load_run(swatches / "run"), swatches / "run")
    display.show_predicted(outgrow.predict(run, folder), swatches / "new.csv")
    assert capsys.readouterr().out.count("Used 1 JPEG file whose last bytes are missing:\n  cut.jpg") == 2
    upload = prepare_upload(read_images(folder / "cut.jpg").pictures[0], Limits())
    assert Image.open(io.BytesIO(upload.content)).load()


def test_bad_links_and_a_locked_subfolder_are_skipped_and_listed(tmp_path, monkeypatch):
    paint("red", 0).save(tmp_path / " spaced.png ", "PNG")
    (tmp_path / "dangling.jpg").symlink_to("nowhere")
    (tmp_path / "itself.jpg").symlink_to("itself.jpg")
    (tmp_path / "locked").mkdir()
    scandir = os.scandir

    def refusing(path):  # a mode of 0 would not stop root
        if path.name == "locked":
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        images = read_images(tmp_path)
        with pytest.raises(outgrow.InputError, match="locked cannot be listed"):
            read_images(tmp_path / "locked")
        with pytest.raises(outgrow.InputError, match="locked cannot be listed"):
            walk(tmp_path)
    assert images.names == [" spaced.png "]
    assert images.skipped == {
        "dangling.jpg": "a link that leads to no file",
        "itself.jpg": "a link that leads to no file",
        "locked": "a folder that cannot be listed",
    }
