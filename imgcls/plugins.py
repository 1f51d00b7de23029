"""Users' own models and features. A file is loaded only when the user names it, never by a run."""

_loaded: list[str] = []


def loaded() -> list[str]:
    """The files that this process has loaded."""
    return list(_loaded)
