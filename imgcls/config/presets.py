"""The configs that ship with imgcls."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def presets() -> dict[str, Path]:
    """A wheel holds them inside the package; a checkout, in `configs/` beside it."""
    folder = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "configs"
    return dict(sorted((path.stem, path) for path in folder.glob("*.yaml")))
