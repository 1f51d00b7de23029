"""From saved runs to a folder of PNG files and one HTML page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from imgcls.reports.charts import house_style, is_our_figure
from imgcls.reports.comparison_page import comparison_page
from imgcls.reports.page import Page
from imgcls.reports.run_page import run_page
from imgcls.reports.saved import SavedRun
from imgcls.rundir import Baseline, Run, find_run, newest_run, require_unused
from imgcls.support.cache import content_key
from imgcls.support.files import whole_file, write_text

_PAGE = "index.html"


def report(runs: Sequence[str | Path] = (), out: Path | None = None) -> dict[str, Any]:
    """Report on one run (by default the newest), or compare several. No result changes.

    Returns `report` (the page), `figures`, `missing` and, for several runs, `comparisons`.
    """
    require_unused(out)
    opened = [run for name in runs for run in _runs_of(name)] or [newest_run(with_model=False)]
    saved = [SavedRun(run) for run in {run.path.resolve(): run for run in opened}.values()]
    folder, extra = saved[0].run.report_folder, {}
    with house_style():
        if len(saved) == 1:
            page = run_page(saved[0])
        else:
            page, extra["comparisons"] = comparison_page(saved)
            key = content_key(*sorted(each.record.started.isoformat() for each in saved))
            folder /= f"comparison-{key[:8]}"
    return _write(page, out or folder) | extra


def _runs_of(name: str | Path) -> list[Run]:
    baseline = Baseline.at(Path(name))
    return baseline.runs() if baseline else [find_run(name)]


def _write(page: Page, folder: Path) -> dict[str, Any]:
    html = page.html()
    figures = {folder / f"{panel.name}.png": panel.png for panel in page.figures}
    for path in folder.glob("*.png"):
        if path not in figures and is_our_figure(path):
            path.unlink(missing_ok=True)
    for path, png in figures.items():
        with whole_file(path) as partial:
            partial.write_bytes(png)
    write_text(folder / _PAGE, html)
    return {"report": str(folder / _PAGE), "figures": list(map(str, figures)), "missing": page.missing}
