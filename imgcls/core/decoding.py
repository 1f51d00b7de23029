"""How a data set's stored values become 8-bit pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Decoding:
    """Decided once from the training images, saved with the model, and applied unchanged to later images.

    The first three fields are the `data` settings of their names.
    """

    range: tuple[float, float] | None = None
    """The values of black and white in images deeper than 8 bits; None if the training images had none."""
    bands: tuple[int, ...] | None = None
    """The bands that are the picture. A fourth is its transparency."""
    background: int = 255
    """The grey level that shows through transparency."""
    full_size: bool = False
    """Whether the training images were files. Embeddings see those unresized, and so must see arrays."""
    format_1: bool = False
    """For runs of format 1, whose answers must stay: Pillow alone reads TIFF, and arrays share one scale."""

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Decoding":
        """The reverse of `dataclasses.asdict`, after JSON has made lists of its tuples."""
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()
        }
        return cls(**fields)
