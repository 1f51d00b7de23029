"""Finding and reading a config: a file, a preset, or a dictionary."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from imgcls.config.document import MAX_BYTES, Document, parse_yaml
from imgcls.config.given import plain
from imgcls.config.grid import checked_config
from imgcls.config.normalise import normalise
from imgcls.config.overrides import Overrides, apply_overrides
from imgcls.config.presets import presets
from imgcls.config.schema import Config
from imgcls.config.suggestions import suggest
from imgcls.core.errors import ConfigError
from imgcls.data.settings import DataSettings
from imgcls.rundir import Run
from imgcls.support.files import read_text

ConfigSource = str | Path | Mapping[str, Any]


def load_config(source: ConfigSource, overrides: Overrides = (), name: str | None = None) -> Config:
    """A config that is valid as far as can be told without its data."""
    if isinstance(source, Mapping):
        document, base = Document(plain(source), "the config"), Path.cwd()
    else:
        path = _find(str(source))
        document, base, name = _read(path, changing=bool(overrides)), path.parent, name or path.stem
    normalise(document, base)
    apply_overrides(document, overrides)
    try:
        return checked_config(document, name or str(document.content["model"].get("type")))
    except ConfigError as failure:
        run = None if isinstance(source, Mapping) else Run.owning(path)
        if not (run and run.record.plugins):
            raise
        flags = " ".join(f"--plugin {plugin}" for plugin in run.record.plugins)
        raise ConfigError(
            f"{failure}\n{run.path} was made with a plug-in, and may need it: {flags}"
        ) from None


def data_settings(source: Any, overrides: Overrides = ()) -> DataSettings:
    """For a command that takes DATA and no config, so that only `data` can be set."""
    config = load_config({"data": {"source": source}, "model": "majority"}, overrides)
    for key in sorted(config.document.overridden):
        if key.partition(".")[0] != "data":
            raise ConfigError(
                f"--set {key}: this command takes only settings under data, such as data.columns."
            )
    return config.data


def _find(source: str) -> Path:
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if source in presets():
        return presets()[source]
    if path.is_dir():
        raise ConfigError(
            f"{source} is a folder, not a config. For a folder of images, run `imgcls baseline {source}`."
        )
    raise ConfigError(f"{source} is neither a file nor a preset. {suggest(path.stem, presets())}")


def _read(path: Path, changing: bool) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise ConfigError(
            f"{path} is over {MAX_BYTES // 1024} kB, the limit for a config. Is it the right file?"
        )
    content, places = parse_yaml(read_text(path, ConfigError), str(path))
    if not isinstance(content, dict):
        raise ConfigError(
            f"{path}, line 1: a config needs at least the lines `data: digits` and `model: knn`."
        )
    if not (run := Run.owning(path)):
        return Document(content, str(path), places)
    given = run.given_config(path)
    if changing and given:  # what imgcls chose for the run must not overrule a new setting
        return Document(given, str(path), places)
    return Document(run.upgraded(content), str(path), places, as_given=given)
