"""Images of over 8 bits, with extra bands or on transparency: one decoding for the set, kept for later."""

import io
import struct
import subprocess
import sys
import zlib
from importlib.util import find_spec

import numpy as np
import pytest
import tifffile
from PIL import Image

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.data.images.decoding import decode
from imgcls.data.images.formats import UnreadableImageError
from imgcls.data.images.pictures import picture_of
from imgcls.data.readers.source import read_source
from imgcls.data.readers.unlabelled import load_unlabelled, samples_from_arrays
from imgcls.data.settings import DataSettings
from tests.data.samples import encoded, noise

GREY = noise(0, (8, 32, 32))
COLOUR = noise(1, (8, 32, 32, 3))
SHAPE = (32, 32, 3)


def png(values):
    return encoded(Image.fromarray(values), "PNG")


def colour_png(values):
    """Pillow cannot write 16-bit colour."""

    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    header = struct.pack(">II5B", *values.shape[1::-1], 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def tiff(values, **options):
    if values.ndim == 3 and 3 in values.shape[::2]:
        options.setdefault("photometric", "rgb")
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def retagged(data, **tags):
    with tifffile.TiffFile(file := io.BytesIO(data), mode="r+") as opened:
        for name, value in tags.items():
            opened.pages.first.tags[name].overwrite(value)
    return file.getvalue()


def lzw(values):
    """Pillow compresses the bytes as 8-bit colour, and the tags then say what they really are."""
    raw = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1, 3)
    data = encoded(Image.fromarray(raw), "TIFF", compression="tiff_lzw", tiffinfo={339: (1, 1, 1)})
    kind = 3 if values.dtype.kind == "f" else 1
    bits = 8 * values.itemsize
    return retagged(data, ImageWidth=values.shape[1], BitsPerSample=(bits,) * 3, SampleFormat=(kind,) * 3)


def packed_12_bits(values):
    bits = np.unpackbits(values.astype(">u2")[..., None].view(np.uint8), axis=-1)[..., 4:]
    data = tiff(np.packbits(bits.reshape(len(values), -1), axis=1), metadata=None)
    return retagged(data, ImageWidth=values.shape[1], BitsPerSample=12)


def deepen(levels, white, dtype=np.uint16, black=0):
    values = black + levels / 255 * (white - black)
    return (values if np.dtype(dtype).kind == "f" else np.rint(values)).astype(dtype)


def save(folder, files):
    for number, data in enumerate(files):
        (folder / "ab"[2 * number >= len(files)]).mkdir(parents=True, exist_ok=True)
        (folder / "ab"[2 * number >= len(files)] / f"{number:03}.tif").write_bytes(data)
    return folder


def read(source, decoding=None, **settings):
    return read_source(DataSettings(source=str(source), **settings), None, decoding)


def gap(found, expected):
    expected = expected if expected.ndim == 4 else expected[..., None]
    return np.abs(found.samples.store.astype(int) - expected).max()


@pytest.mark.parametrize(
    ("levels", "write", "black", "white"),
    [
        (GREY, lambda x: png(deepen(x, 1023)), 0, 1023),
        (GREY, lambda x: png(deepen(x, 4095)), 0, 4095),
        (GREY, lambda x: png(deepen(x, 65535)), 0, 65535),
        (GREY, lambda x: png(x.astype(np.uint16)), 0, 255),
        (GREY // 3, lambda x: png(x.astype(np.uint16)), 0, 255),
        (GREY, lambda x: png(deepen(x, 33791, black=32768)), 32768, 33791),
        (GREY, lambda x: packed_12_bits(deepen(x, 4095)), 0, 4095),
        (GREY, lambda x: encoded(Image.fromarray(deepen(x, 4095)), "TIFF", compression="tiff_lzw"), 0, 4095),
        (GREY, lambda x: encoded(Image.fromarray(deepen(x, 1, "f4")), "TIFF", compression="tiff_lzw"), 0, 1),
        (GREY, lambda x: tiff(deepen(x, 4095), compression="zlib", predictor=True, byteorder=">"), 0, 4095),
        (GREY, lambda x: tiff(deepen(x, 4095), bigtiff=True, tile=(16, 16)), 0, 4095),
        (GREY, lambda x: tiff(65535 - deepen(x, 4095), photometric="miniswhite"), 0, 4095),
        (GREY, lambda x: tiff(deepen(x, 127, np.int8, -128)), -128, 127),
        (GREY, lambda x: tiff(deepen(x, 3071, np.int16, -1024)), -1024, 3071),
        (GREY, lambda x: tiff(deepen(x, 2**20 - 1, np.int32)), 0, 2**20 - 1),
        (GREY, lambda x: tiff(deepen(x, 2**32 - 1, np.uint32)), 0, 2**32 - 1),
        (GREY, lambda x: tiff(deepen(x, 1, np.float64, -1)), -1, 1),
        (GREY, lambda x: tiff(deepen(x, 2**-20, np.float32)), 0, 2**-20),
        (COLOUR, lambda x: tiff(deepen(x, 1, np.float32)), 0, 1),
        (COLOUR, lambda x: tiff(deepen(x, 1023).transpose(2, 0, 1), planarconfig="separate"), 0, 1023),
        (COLOUR, lambda x: lzw(deepen(x, 1023)), 0, 1023),
        (COLOUR, lambda x: colour_png(deepen(x, 1023)), 0, 1023),
    ],
)
def test_any_depth_gives_the_8_bit_picture(tmp_path, levels, write, black, white):
    found = read(save(tmp_path, [write(image) for image in levels]))
    assert found.samples.decoding.range == (black, white)
    assert gap(found, levels) == 0
    assert np.array_equal(picture_of(found.samples, 3), found.samples.store[3])


def test_white_is_zero_matches_its_8_bit_copy(tmp_path):
    negatives = [tiff(deepen(255 - image, 65535), photometric="miniswhite") for image in GREY // 2 + 40]
    found = read(save(tmp_path, [*map(png, GREY // 2 + 40), *negatives]))
    assert found.originals[:8].tolist() == found.originals[8:].tolist()
    assert gap(read(tmp_path, Decoding(format_1=True)), np.r_[GREY // 2 + 40, 215 - GREY // 2]) == 0


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_deep_tiff_is_turned_upright(tmp_path, compression):
    files = [
        encoded(Image.fromarray(image), "TIFF", compression=compression, tiffinfo={274: 6})
        for image in deepen(GREY, 1023)
    ]
    assert gap(read(save(tmp_path, files)), np.rot90(GREY, -1, (1, 2))) == 0


@pytest.mark.parametrize(
    ("dtype", "mark", "pixels"),
    [("u2", 65535, 1), ("i2", -9999, 400), ("f4", -3.4e38, 400), ("f4", np.nan, 400)],
)
def test_hot_pixels_and_marks_of_no_data_do_not_set_the_range(tmp_path, dtype, mark, pixels):
    values, expected = deepen(GREY, 1023).astype(dtype).reshape(8, -1), GREY.reshape(8, -1).copy()
    values[:, :pixels], expected[:, :pixels] = mark, 255 * (mark > 0)
    found = read(save(tmp_path, [tiff(image.reshape(32, 32)) for image in values]))
    assert gap(found, expected.reshape(GREY.shape)) == 0


def test_the_training_images_decide_and_later_ones_follow(tmp_path, capsys):
    save(tmp_path / "train", [png(image) for image in deepen(GREY, 1023)])
    save(tmp_path / "test", [png(image) for image in deepen(GREY, 2046)])
    samples = read(tmp_path).samples
    assert samples.decoding.range == (0, 1023)
    assert "0 to 1,023 as black to white" in capsys.readouterr().err
    dim, bright = deepen(GREY[0], 200), deepen(GREY[1], 60000)
    expected = np.rint(dim / 1023 * 255)
    for given in ([dim], [dim, bright], np.stack([dim, bright]), [png(dim)], [Image.fromarray(dim)]):
        assert np.array_equal(samples_from_arrays(given, SHAPE, samples.decoding).store[0, ..., 0], expected)


@pytest.mark.parametrize("chosen", [None, (0.0, 1.0), (0.0, 255.0)])
def test_arrays_on_either_everyday_scale_are_each_read_alone(chosen):
    mixed = np.stack([COLOUR[0] / 255, COLOUR[1] * 1.0])
    for given in (mixed, list(mixed)):
        assert np.array_equal(samples_from_arrays(given, SHAPE, Decoding(chosen)).store, COLOUR[:2])


def test_with_no_range_a_dim_array_does_not_depend_on_its_batch():
    batch = np.stack([COLOUR[0].astype(np.uint16), deepen(COLOUR[1], 65535)])
    assert np.array_equal(samples_from_arrays(batch, SHAPE).store, COLOUR[:2])
    for given in (batch, list(batch)):
        assert samples_from_arrays(given, SHAPE, Decoding(format_1=True)).store[0].max() == 1


def test_images_that_the_range_does_not_suit_are_mentioned(capsys):
    samples_from_arrays([png(deepen(GREY[0], 1023))], SHAPE, Decoding())
    assert "little contrast, as their values run from 0 to 1,023" in capsys.readouterr().err


def test_the_cache_follows_the_range_and_decodes_no_more_than_it_must(tmp_path, monkeypatch):
    from imgcls.data.images import batches

    calls = []
    monkeypatch.setattr(batches, "decode", lambda *given: calls.append(1) or decode(*given))
    levels = noise(2, (200, 32, 32))
    save(tmp_path, [*map(png, deepen(levels[:150], 1023)), *map(png, levels[150:])])
    assert gap(read(tmp_path), levels) == 0 and len(calls) < 220
    calls.clear()
    assert gap(read(tmp_path), levels) == 0 and not calls
    assert gap(read(tmp_path, range=(0, 2046)), np.r_[levels[:150] / 2, levels[150:]]) < 1
    assert len(calls) == 150
    assert gap(read(tmp_path), levels) == 0


def drawing(colour, alpha):
    return png(np.dstack([np.full(SHAPE, colour, np.uint8), alpha]))


@pytest.mark.parametrize(
    ("colours", "background"), [([255], 0), ([(255, 255, 0)], 0), ([0], 255), ([128], 255), ([0, 255], 128)]
)
def test_drawings_on_transparency_keep_their_contrast(tmp_path, colours, background):
    files = [drawing(colours[number % len(colours)], alpha) for number, alpha in enumerate(GREY)]
    samples = read(save(tmp_path, files)).samples
    assert samples.decoding.background == background
    assert samples.store[..., 1].std(axis=(1, 2)).min() > 0.45 * GREY.std()
    assert np.array_equal(samples_from_arrays(files, SHAPE, samples.decoding).store, samples.store)


@pytest.mark.parametrize(
    ("files", "settings", "cause"),
    [
        ([drawing(255, alpha) for alpha in GREY], {"background": 255}, "transparent.*data.background"),
        ([png(deepen(x, 1023)) for x in GREY], {"range": (2000, 3000)}, "from 0 to 1,023.*data.range"),
        ([png(GREY[0] * 0)] * 8, {}, "saved so"),
    ],
    ids=["background", "range", "files"],
)
def test_a_blank_set_is_refused_with_the_cause(tmp_path, files, settings, cause):
    with pytest.raises(ImgclsError, match=f"8 of the 8 images .* are blank: .*{cause}"):
        read(save(tmp_path, files), **settings)


@pytest.mark.parametrize("bands", [4, 5, 13])
@pytest.mark.parametrize("form", ["npz", "channels first", "tiff", "pages"])
def test_extra_bands_need_saying(tmp_path, bands, form, capsys):
    values = noise(3, (8, 32, 32, bands))
    if form == "tiff":
        source = save(tmp_path, [tiff(x, photometric="minisblack", planarconfig="contig") for x in values])
    elif form == "pages":
        source = save(tmp_path, [tiff(x.transpose(2, 0, 1), photometric="minisblack") for x in values])
    else:
        images = values if form == "npz" else values.transpose(0, 3, 1, 2)
        np.savez(source := tmp_path / "set.npz", images=images, labels=np.arange(8) % 2)
    if form == "pages":
        assert gap(read(source), values[..., 0]) == 0
        assert "Only the first page is read of these stacks" in capsys.readouterr().err
    else:
        with pytest.raises(ImgclsError, match=rf"{bands} bands.*--set 'data.bands=\[0,1,2\]'"):
            read(source)
    assert gap(read(source, bands=(3, 1, 0)), values[..., [3, 1, 0]]) == 0
    assert gap(read(source, bands=(2,)), values[..., 2]) == 0
    with pytest.raises(ImgclsError, match="asks for band 13"):
        load_unlabelled([source], SHAPE, False, Decoding(bands=(13,)))


def test_a_fourth_band_is_transparency_only_if_the_file_says_so(capsys):
    values = np.dstack([COLOUR[0], GREY[0] * 0])
    clear, unspecified = (tiff(values, photometric="rgb", extrasamples=[kind]) for kind in (2, 0))
    store = samples_from_arrays([clear, unspecified], SHAPE).store
    assert (store[0] == 255).all() and np.array_equal(store[1], COLOUR[0])
    assert "Only red, green and blue" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (tiff(GREY[0].astype(np.complex64)), r"not supported \(a TIFF file of complex64"),
        (bytes(128) + b"DICM" + bytes(9), r"not supported \(the DICOM format\)"),
        (b'<?xml version="1.0"?>\n<svg/>', r"not supported \(the SVG format\)"),
        (
            encoded(Image.new("L", (8, 8)), "JPEG").replace(b"\xc0\0\x0b\x08", b"\xc0\0\x0b\x0c"),
            "not supp.*12",
        ),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer.*lfs pull"),
        (tiff(deepen(GREY[0], 1023))[:600], "damaged TIFF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_sound_files_are_not_called_damaged(data, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        decode(data, SHAPE)


def test_a_codec_that_neither_library_has_is_named_with_its_remedy():
    data = lzw(deepen(COLOUR[0], 1, np.float32))
    if find_spec("imagecodecs"):
        assert decode(data, SHAPE).pixels == COLOUR[0].tobytes()
    else:
        with pytest.raises(UnreadableImageError, match=r"not supported .*LZW.*pip install imagecodecs"):
            decode(data, SHAPE)


def test_pillow_is_left_as_it_was_found():
    script = """
import io, warnings
import numpy, pillow_heif
from PIL import Image

pillow_heif.from_pillow(Image.new("RGB", (8, 8))).save(heic := io.BytesIO())
Image.new("1", (9500, 9500)).save(huge := io.BytesIO(), "TIFF", compression="group4")
warnings.simplefilter("error", Image.DecompressionBombWarning)
options = pillow_heif.options
state = lambda: (Image.MAX_IMAGE_PIXELS, warnings.filters[:], "HEIF" in Image.OPEN, options.THUMBNAILS)
before = state()
from imgcls.data.images.decoding import decode
for file in (heic, huge):
    decode(file.getvalue(), (4, 4, 1))
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
