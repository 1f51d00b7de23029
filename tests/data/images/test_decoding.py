import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from imgcls.data.images import formats
from imgcls.data.images.decoding import decode, open_picture
from imgcls.data.images.formats import UnreadableImageError
from tests.data.samples import encoded, noise, scene

WHITE = [255, 255, 255]


def pixels(data, shape=(32, 32, 3)):
    return np.frombuffer(decode(data, shape).pixels, np.uint8).reshape(shape).astype(int)


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def heic(picture, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(picture).save(file, quality=95, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "WEBP", "PPM", "JPEG2000"])
def test_lossless_formats_give_the_same_pixels_and_the_same_original(kind):
    picture = Image.fromarray(noise(0))
    data = encoded(picture, kind, lossless=True)
    assert np.array_equal(pixels(data), noise(0))
    assert decode(data, (8, 8, 1)).original == decode(encoded(picture, "PNG"), (32, 32, 3)).original


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "GIF", "HEIC"])
def test_lossy_formats(kind):
    data = heic(scene(0)) if kind == "HEIC" else encoded(scene(0), kind, quality=95)
    assert np.abs(pixels(data, (48, 64, 3)) - np.asarray(scene(0))).mean() < 8


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("size", [(32, 32), (1, 1), (7, 90), (300, 300)])
def test_plain_pngs_decode_as_they_do_with_metadata(mode, size):
    picture, note = Image.fromarray(noise(1, (*size, 3))).convert(mode), PngImagePlugin.PngInfo()
    note.add_text("Author", "someone")
    assert decode(encoded(picture, "PNG"), (32, 32, 3)) == decode(
        encoded(picture, "PNG", pnginfo=note), (32, 32, 3)
    )


def test_the_whole_picture_is_resized_and_antialiased():
    stripes = np.zeros((90, 640, 3), np.uint8)
    stripes[:, ::2], stripes[:, :80] = 255, (255, 0, 0)
    small = pixels(encoded(Image.fromarray(stripes), "PNG"))
    assert small[:, 0].tolist() == [[255, 0, 0]] * 32
    assert np.abs(small[:, 8:] - 127.5).max() < 8


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(kind, orientation):
    data = encoded(scene(2), kind, exif=exif(orientation))
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert upright.size == decode(data, (8, 8, 3)).size == ((48, 64) if orientation > 4 else (64, 48))
    assert np.array_equal(pixels(data, (upright.height, upright.width, 3)), upright)
    assert np.array_equal(open_picture(data), upright)


def test_heic_is_turned_once():
    shown = pixels(heic(scene(2), exif=exif(6)), (64, 48, 3))
    assert np.abs(shown - np.rot90(scene(2), -1)).mean() < 8


def test_broken_exif_is_passed_over():
    plain, broken = (encoded(scene(2), "JPEG", exif=block) for block in (b"", b"Exif\0\0not a tiff"))
    assert np.array_equal(pixels(broken), pixels(plain))


def test_a_photograph_decoded_at_a_reduced_scale_is_the_same_picture():
    photograph = scene(3, (1603, 1201))
    data = encoded(photograph, "JPEG", quality=90, exif=exif(6))
    full = photograph.transpose(Image.Transpose.ROTATE_270).resize((32, 32))
    assert np.abs(pixels(data) - np.asarray(full)).mean() < 1
    assert decode(data, (32, 32, 3)).size == (1201, 1603)
    retagged = encoded(photograph, "JPEG", quality=90, comment="holiday") + b"a phone's trailer"
    assert decode(retagged, (500, 500, 3)).original == decode(data, (32, 32, 3)).original
    assert (
        decode(encoded(scene(4, (1603, 1201)), "JPEG"), (32, 32, 3)).original
        != decode(data, (32, 32, 3)).original
    )


def palette(**info):
    picture = Image.new("P", (4, 4), 1)
    picture.putpalette([0, 0, 0, 10, 200, 30])
    picture.info.update(info)
    return picture


@pytest.mark.parametrize(
    ("picture", "kind", "options", "shown"),
    [
        (Image.new("L", (4, 4), 77), "PNG", {}, [77] * 3),
        (Image.new("1", (4, 4), 1), "PNG", {}, WHITE),
        (palette(), "PNG", {}, [10, 200, 30]),
        (palette(), "GIF", {}, [10, 200, 30]),
        (Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "JPEG", {}, [255, 0, 0]),
        (Image.new("CMYK", (4, 4), (0, 0, 0, 128)), "TIFF", {}, [127] * 3),
        (Image.new("I;16", (4, 4), 100 * 257), "PNG", {}, [100] * 3),
        (Image.new("I;16", (4, 4), 200), "PNG", {}, [1] * 3),
        (Image.new("I;16B", (4, 4), 0x8080), "TIFF", {}, [128] * 3),
        (Image.new("I;16", (4, 4), 100 * 257), "PPM", {}, [100] * 3),
        (Image.new("F", (4, 4), 0.2), "TIFF", {}, [51] * 3),
        (Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "PNG", {}, WHITE),
        (Image.new("RGBA", (4, 4), (255, 0, 0, 128)), "WEBP", {"lossless": True}, [255, 127, 127]),
        (Image.new("LA", (4, 4), (0, 51)), "PNG", {}, [204] * 3),
        (palette(transparency=1), "PNG", {}, WHITE),
        (palette(transparency=1), "GIF", {}, WHITE),
        (Image.new("RGB", (4, 4), (1, 2, 3)), "PNG", {"transparency": (1, 2, 3)}, WHITE),
        (Image.new("I;16", (4, 4), 300), "PNG", {"transparency": 300}, WHITE),
        (
            Image.new("RGB", (4, 4), "red"),
            "GIF",
            {"save_all": True, "append_images": [palette()]},
            [255, 0, 0],
        ),
    ],
)
def test_the_picture_that_a_viewer_shows(picture, kind, options, shown):
    assert pixels(encoded(picture, kind, **options), (2, 2, 3)).tolist() == [[shown] * 2] * 2


def png(width, height, depth, rows):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    header = chunk(b"IHDR", struct.pack(">IIB4B", width, height, depth, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_16_bit_colour_is_scaled():
    data = png(1, 1, 16, b"\0" + struct.pack(">3H", 65535, 100 * 257, 0))
    assert pixels(data, (1, 1, 3)).tolist() == [[[255, 100, 0]]]


def test_a_colour_profile_is_applied_and_a_broken_one_passed_over():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "mine".encode("utf-16-be"))
    for profile, shown in ((srgb, [200, 0, 0]), (swapped, [0, 200, 0]), (b"broken", [200, 0, 0])):
        data = encoded(Image.new("RGB", (4, 4), (200, 0, 0)), "PNG", icc_profile=profile)
        assert np.abs(pixels(data) - shown).max() <= 1


def test_200_megapixels_pass_and_more_than_the_limit_are_refused_unread():
    with pytest.raises(UnreadableImageError, match="truncated"):  # so its size was accepted
        decode(png(16320, 12240, 8, b"")[:-20], (32, 32, 3))
    for side in (17400, 100_000):
        assert side**2 > formats.MAX_PIXELS
        with pytest.raises(UnreadableImageError, match="300 megapixels"):
            decode(png(side, side, 8, b""), (32, 32, 3))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (encoded(scene(0), "JPEG")[:900], "damaged JPEG"),
        (encoded(scene(0), "PNG")[:900], "damaged PNG"),
        (png(4, 4, 8, bytes(20)), "damaged PNG"),
        (encoded(Image.new("F", (4, 4), -3.0), "TIFF"), "leave the range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_say_why(data, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        decode(data, (32, 32, 3))
    with pytest.raises(UnreadableImageError, match=reason):
        open_picture(data)
