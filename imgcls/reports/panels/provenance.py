"""What it takes to repeat a run."""

import shlex
from collections.abc import Sequence

from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun, Scored
from imgcls.rundir import reading
from imgcls.support.files import read_text
from imgcls.support.tables import Table

_MOST_SKIPPED = 100


def command(*words: object) -> str:
    return shlex.join(["imgcls", *map(str, words)])


def command_on(saved: SavedRun, *words: object) -> str:
    """With the plug-ins that the run was made with."""
    return command(*words, *(word for path in saved.record.plugins for word in ("--plugin", path)))


def commands(saved: SavedRun, scores: Sequence[Scored]) -> list[Panel]:
    record = saved.record
    lines = [command_on(saved, record.command, saved.run.config_path, *["--all-rows"] * record.all_rows)]
    for scored in scores:
        if scored.split != "validation":
            data = ("--data", scored.evaluation.source) if scored.split == "other" else ()
            lines.append(command_on(saved, "eval", *data))
    facts = {
        "data": record.data.source,
        "rows": ", ".join(f"{count:,} {split}" for split, count in record.data.rows.items() if count),
        "fingerprint": record.data.fingerprint,
        "started": f"{record.started:%Y-%m-%d %H:%M} UTC",
        "versions": ", ".join(f"{name} {version}" for name, version in record.versions.items()),
    }
    table = Table(["run", str(saved.run.path.resolve().name)], list(facts.items()))
    note = "These make a new run with the same settings."
    return [Panel("Commands", note, code="\n".join(dict.fromkeys(lines)), table=table)]


def config(saved: SavedRun) -> list[Panel]:
    with reading(saved.run.model_config_path) as path:
        return [
            Panel(
                "Config", "The settings that were used, with every default filled in.", code=read_text(path)
            )
        ]


def skipped_files(saved: SavedRun) -> list[Panel]:
    skipped = saved.record.data.skipped
    note = f"The first {_MOST_SKIPPED} of {len(skipped):,}." if len(skipped) > _MOST_SKIPPED else ""
    table = Table(["file", "reason"], skipped[:_MOST_SKIPPED])
    return [Panel("Files that were left out", note, table=table, wide=True)] if skipped else []
