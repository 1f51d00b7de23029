"""Which run a user means: by its folder, by its short name, or the newest."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.rundir.baselines import BASELINE_FILE, Baseline
from imgcls.rundir.folders import RUNS, run_folders, slug
from imgcls.rundir.run import RUN_FILE, Run
from imgcls.rundir.storage import read_json, reading, write_json

_FAILURE = RUNS / ".failure.json"


def runs_in(root: Path = RUNS) -> list[Path]:
    """The folders that should each hold a run: `root` itself if it is one, or else those inside it."""
    if (root / RUN_FILE).is_file():
        return [root]
    folders = run_folders(root)
    if (root / BASELINE_FILE).is_file():
        return [folder for folder in folders if (folder / RUN_FILE).is_file()]
    return [run for folder in folders for run in (runs_in(folder) if _holds_runs(folder) else [folder])]


def find_folder(name: str | Path) -> Path:
    """That of a run or a baseline: as given, under runs/, or the newest of that name."""
    path = Path(name)
    if folder := next(filter(_is_ours, (path, RUNS / path)), None):
        return folder
    named = [each for each in _entries() if slug(each.record.name) == str(name)]
    return max(named, key=lambda each: each.record.started).path if named else Run.open(path).path


def find_run(name: str | Path) -> Run:
    """A baseline stands for its winner."""
    folder = find_folder(name)
    return _run_of(Baseline.at(folder) or Run.open(folder))


def newest_run(with_model: bool = True) -> Run:
    """The run under runs/ that ended last. With a model is meant that of the last attempt at one, or none."""
    entries = [
        e for e in _entries() if not (with_model and isinstance(e, Run) and e.record.command == "bench")
    ]
    finished = [each for each in entries if each.record.ended]
    if not with_model:
        finished += [each for each in entries if isinstance(each, Run) and each.record.status == "failed"]
    if not finished:
        raise ImgclsError(
            f"{RUNS}/ holds no finished run to use. Name one, or make one: `imgcls train digits`."
        )
    newest = max(finished, key=lambda each: each.record.ended or each.record.started)
    if with_model and (failure := _later_failure(newest, entries)):
        raise ImgclsError(
            f"{failure}\nThe newest model is an older one, {newest.path}. To use that one, name it as RUN."
        )
    return _run_of(newest)


@contextmanager
def noting_failure(command: str) -> Iterator[None]:
    """Leave word if a command fails before it has a folder, so that an older run is not taken for its own."""
    try:
        yield
    except BaseException as failure:
        note_failure(command, str(failure))
        raise


def note_failure(command: str, message: str) -> None:
    if run_folders():
        with suppress(OSError):
            cause = message.partition("\n")[0] or "interrupted"
            write_json(_FAILURE, {"command": command, "error": cause, "time": datetime.now(UTC)})


def _later_failure(newest: Run | Baseline, entries: list[Run | Baseline]) -> str | None:
    last = max(entries, key=lambda each: each.record.started)
    if not last.record.ended:
        cause = f" ({last.record.error.splitlines()[0]})" if last.record.error else ""
        return f"The last run, {last.path}, has the status {last.record.state}{cause}."
    if _FAILURE.is_file() and newest.record.ended:
        with reading(_FAILURE):
            noted = read_json(_FAILURE)
            if datetime.fromisoformat(noted["time"]) > newest.record.ended:
                return f"The last command, `{noted['command']}`, failed ({noted['error']})."
    return None


def _is_ours(folder: Path) -> bool:
    return (folder / RUN_FILE).is_file() or (folder / BASELINE_FILE).is_file()


def _holds_runs(folder: Path) -> bool:
    return _is_ours(folder) or any(map(_is_ours, run_folders(folder)))


def _entries() -> list[Run | Baseline]:
    entries: list[Run | Baseline] = []
    for folder in run_folders():
        with suppress(ImgclsError):
            entries.append(Baseline.at(folder) or Run.open(folder))
    return entries


def _run_of(entry: Run | Baseline) -> Run:
    return entry.winner() if isinstance(entry, Baseline) else entry
