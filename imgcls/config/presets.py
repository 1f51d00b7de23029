"""The configs that ship with imgcls."""

import re
from pathlib import Path

from imgcls.core.errors import ConfigError

_PACKAGE = Path(__file__).parents[1]


def presets() -> dict[str, Path]:
    """A wheel holds them inside the package; a checkout, in `configs/` beside it."""
    folder = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "configs"
    return dict(sorted((path.stem, path) for path in folder.glob("*.yaml")))


def preset_text(name: str) -> str:
    from imgcls.config.suggestions import suggest

    if name not in presets():
        raise ConfigError(f"There is no preset called {name}. {suggest(name, presets())}")
    return presets()[name].read_text(encoding="utf-8")


def describe_presets() -> list[dict[str, str]]:
    """`expect` is the test accuracy that a preset's first line gives."""
    import yaml

    described = []
    for name in presets():
        content = yaml.safe_load(text := preset_text(name))
        features = (
            each if isinstance(each, str) else each["type"] for each in content.get("features", ["pixels"])
        )
        expected = re.match(r"# Expect (.*?%)", text)
        described.append(
            {
                "name": name,
                "data": content["data"]["source"],
                "features": " + ".join(features),
                "model": content["model"]["type"],
                "expect": expected[1] if expected else "",
            }
        )
    return described
