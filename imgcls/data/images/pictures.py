"""A sample as the best picture that there is of it."""

from PIL import Image, ImageOps

from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.images.batches import content_of
from imgcls.data.images.decoding import open_picture
from imgcls.data.images.formats import UnreadableImageError


def picture_of(samples: Samples, position: int, least_side: int | None = None) -> Image.Image:
    """Stored row `samples.rows[position]` in RGB: its original file if it has one, or else its pixels.

    With `least_side`, a large JPEG may come at 1/2, 1/4 or 1/8 of its size, but with no side under that.
    Safe from several threads. Raises ImgclsError if the file can no longer be read.
    """
    row = samples.rows[position]
    if samples.files is not None and (original := samples.files[row]) is not None:
        try:
            picture = open_picture(content_of(original), samples.decoding, least_side)
        except UnreadableImageError as failure:
            name = original if isinstance(original, str) else f"image {row}"
            raise ImgclsError(f"Cannot read {name}: {failure}.") from None
    else:
        pixels = samples.store[row]
        picture = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels).convert("RGB")
    return ImageOps.mirror(picture) if samples.mirrored else picture
