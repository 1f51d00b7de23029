"""TIFF files. Pillow reads those that it can show as they are, and tifffile reads the measurements."""

import io
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, TiffImagePlugin

from imgcls.core.decoding import Decoding
from imgcls.data.images.deep import Bands, Page, sixteen_bit_colour
from imgcls.data.images.formats import not_supported, open_with_pillow, room_for

_Tag = ExifTags.Base
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = range(3)
_PREMULTIPLIED, _TRANSPARENCY = 1, (1, 2, 999)  # values of ExtraSamples; CorelDRAW writes 999
_INTERLEAVED = 1
_MOST_BANDS, _MOST_PILLOW_BANDS = 16, 6
_BRIGHT = 85
"""An image whose high bytes reach this loses little with its low ones."""


@contextmanager
def first_page(data: bytes, decoding: Decoding) -> Iterator[Page]:
    tags, file = _first_tags(data), None
    pixels = tags.get(_Tag.ImageWidth, 0) * tags.get(_Tag.ImageLength, 0)
    with ExitStack() as stack:
        if pixels and tags.get(_Tag.SamplesPerPixel, 1) <= _MOST_PILLOW_BANDS:  # for more, it logs an error
            stack.enter_context(room_for(pixels))
            with suppress(Exception):  # a layout that Pillow does not know
                file = open_with_pillow(data, "TIFF")
        if file and (decoding.format_1 or (_is_ordinary(file) and not getattr(file, "is_animated", False))):
            yield Page(file)
            return
        import tifffile

        tiff = stack.enter_context(tifffile.TiffFile(io.BytesIO(data)))
        first: Any = tiff.pages.first
        stack.enter_context(room_for(first.size // min(first.samplesperpixel, 4)))
        pages = [page for page in tiff.pages if page.shape == first.shape]  # the others are previews
        yield _page(tiff, pages, file, data, decoding)


def _first_tags(data: bytes) -> Mapping[int, Any]:
    with suppress(Exception):  # tifffile may know better
        tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
        (stream := io.BytesIO(data)).seek(tags.next)
        tags.load(stream)
        return tags
    return {}


def _is_ordinary(file: Any) -> bool:
    tags = file.tag_v2
    if tags.get(_Tag.PhotometricInterpretation, _WHITE_IS_ZERO) > _RGB:
        return True  # a palette, CMYK or the like: colours, and not measurements
    plain = max(tags.get(_Tag.BitsPerSample, (1,))) <= 8 and set(tags.get(_Tag.SampleFormat, (1,))) == {1}
    described = file.mode != "RGBA" or _Tag.ExtraSamples in tags
    return plain and described and tags.get(_Tag.SamplesPerPixel, 1) == len(file.getbands())


def _page(tiff: Any, pages: list[Any], file: Any, data: bytes, decoding: Decoding) -> Page:
    first, grey = pages[0], pages[0].samplesperpixel == 1
    if grey and tiff.is_shaped and len(pages) > _MOST_BANDS >= first.imagewidth:
        return Page(Bands(np.stack([page.asarray() for page in pages])))  # H×W×C, saved a row to a page
    if grey and len(pages) > 1 and decoding.bands:  # microscopes save each channel as a page
        channels = [_bands(page, file, data, decoding) for page in pages[: max(decoding.bands) + 1]]
        return Page(channels[0]._replace(values=np.dstack([one.values for one in channels]), colours=None))
    count = max(len(pages), (tiff.imagej_metadata or {}).get("images", 1))
    return Page(file if file and _is_ordinary(file) else _bands(first, file, data, decoding), count)


def _bands(page: Any, file: Any, data: bytes, decoding: Decoding) -> Bands:
    if page.photometric > _RGB or page.dtype is None or page.dtype.kind == "c":
        space = getattr(page.photometric, "name", page.photometric)
        raise not_supported(f"a TIFF file of {page.dtype or 'mixed'} values in {space} colour")
    try:
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        orientation = page.tags.valueof(_Tag.Orientation, 1)
    except (ValueError, NotImplementedError, ImportError) as failure:
        if "imagecodecs" not in str(failure) and not isinstance(failure, ImportError):
            raise
        values, orientation = _through_pillow(page, file, data), 1  # Pillow turns it
    colours = 3 if page.photometric == _RGB else 1
    extra = page.extrasamples[0] if page.extrasamples and values.shape[2] > colours else None
    alpha = values[..., colours] if extra in _TRANSPARENCY else None
    described = values.shape[2] == colours + (alpha is not None) or (colours == 3 and extra is not None)
    if decoding.range:
        values = _without_no_data(values, page)
    elif colours == 3 and values.dtype == np.uint16:  # as Pillow reads it
        values = (values >> 8).astype(np.uint8)
        alpha = None if alpha is None else values[..., colours]
    if page.photometric == _WHITE_IS_ZERO:
        white = {"f": 1, "i": -1}.get(page.dtype.kind, 2**page.bitspersample - 1)
        values = ~values if values.dtype == bool else white - values
    profile = page.iccprofile if colours == 3 else None
    return Bands(values, colours if described else None, alpha, extra == _PREMULTIPLIED, orientation, profile)


def _without_no_data(values: NDArray[Any], page: Any) -> NDArray[Any]:
    """A map names the value that stands for no data. It becomes NaN."""
    with suppress(ValueError, TypeError), np.errstate(over="ignore"):
        gaps = values == float(page.tags.valueof("GDAL_NODATA"))
        if values.dtype.itemsize > 1 and gaps.any():
            return np.where(gaps, np.float32("nan"), values)
    return values


def _through_pillow(page: Any, file: Any, data: bytes) -> NDArray[Any]:
    """tifffile needs a large package for LZW and packed bits. Pillow has them for the commonest layouts."""
    if file:
        file.seek(page.index)
        if page.samplesperpixel == 1 and (page.bitspersample > 8 or page.photometric == _BLACK_IS_ZERO):
            return np.asarray(file)[..., None].astype(page.dtype)
        if file.mode in ("RGB", "RGBA"):
            if page.bitspersample == 8:
                return np.asarray(file)
            if (
                page.planarconfig == _INTERLEAVED
                and (both := sixteen_bit_colour(file, data, "TIFF")) is not None
            ):
                return both
            if (high := np.asarray(file))[..., :3].max() >= _BRIGHT:
                return np.asarray(high * np.uint16(257))
    compression = getattr(page.compression, "name", page.compression)
    raise not_supported(
        f"a TIFF file of {page.samplesperpixel} × {page.bitspersample} bits, compression {compression}",
        "run `pip install imagecodecs`, or save it with 16 or 32 bits and Deflate",
    )
