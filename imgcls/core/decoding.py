"""How a data set's stored values become 8-bit pictures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Decoding:
    """Decided once from the training images, saved with the model, and applied unchanged to later images.

    Each field is the `data` setting of its name.
    """

    range: tuple[float, float] | None = None
    """The values of black and white in images deeper than 8 bits; None if the training images had none."""
    bands: tuple[int, ...] | None = None
    """The bands that are the picture, where there are more than three."""
    background: int = 255
    """The grey level that shows through transparency."""
