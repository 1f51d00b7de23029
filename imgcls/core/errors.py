"""Failures that users can put right. Each message names the file, the place and the remedy."""

from collections.abc import Mapping, Sequence


class ImgclsError(Exception):
    """The data, a file or the run failed."""

    exit_status = 1


class ConfigError(ImgclsError):
    """The config or the command line asks for something impossible."""

    exit_status = 2


class SettingError(ConfigError):
    """One setting does not fit. Stages know only its dotted key; the config layer adds file and line."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class DivergedError(ImgclsError):
    """Training blew up, so there is no model to keep."""

    def __init__(self, message: str, history: Mapping[str, Sequence[float]] | None = None) -> None:
        super().__init__(message)
        self.history = history
        """The curves up to that point, in the form of `Fitted.history`."""
