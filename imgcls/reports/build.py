"""From saved runs to a folder of PNG files and one HTML page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imgcls.reports.baseline_page import baseline_page
from imgcls.reports.charts import house_style, is_our_figure
from imgcls.reports.comparison_page import comparison_page
from imgcls.reports.page import Page
from imgcls.reports.rankings import Comparison
from imgcls.reports.run_page import run_page
from imgcls.reports.saved import SavedRun
from imgcls.rundir import RUNS, Baseline, find_run, newest_run, require_unused
from imgcls.support.cache import content_key
from imgcls.support.files import whole_file, write_text

_PAGE = "index.html"


@dataclass(frozen=True)
class Reported:
    """What `report` gives."""

    page: Path
    figures: Sequence[Path]
    missing: Sequence[Mapping[str, str]]
    """The `figure` and the `reason` of each that could not be drawn."""
    comparisons: Sequence[Comparison] | None = None
    """None for one run."""

    def as_dict(self) -> dict[str, Any]:
        result = {"report": str(self.page), "figures": list(map(str, self.figures)), "missing": self.missing}
        if self.comparisons is None:
            return result
        return result | {"comparisons": [group.as_dict() for group in self.comparisons]}


def report(runs: Sequence[str | Path] = (), out: Path | None = None) -> dict[str, Any]:
    """`draw_report`, as the dictionary that `--json` prints."""
    return draw_report(runs, out).as_dict()


def draw_report(runs: Sequence[str | Path] = (), out: Path | None = None) -> Reported:
    """Report on one run or baseline (by default the newest), or compare several. No result changes."""
    require_unused(out)
    opened = list(map(find_run, runs)) or [newest_run(with_model=False)]
    saved = [SavedRun(run) for run in {run.path.resolve(): run for run in opened}.values()]
    first = saved[0].run
    with house_style():
        if len(saved) > 1:
            page, comparisons = comparison_page(saved)
            key = content_key(*sorted(each.record.started.isoformat() for each in saved))
            return _write(page, out or first.report_folder / f"comparison-{key[:8]}", comparisons)
        # A baseline's name leads to its winner too, and only the winner's own means the winner alone.
        named_itself = any(first.path in (Path(name), RUNS / name) for name in runs)
        if not named_itself and (baseline := Baseline.holding(first)):
            return _write(baseline_page(baseline), out or baseline.report_folder)
        return _write(run_page(saved[0]), out or first.report_folder)


def _write(page: Page, folder: Path, comparisons: Sequence[Comparison] | None = None) -> Reported:
    html = page.html()
    figures = {folder / f"{panel.name}.png": panel.png for panel in page.figures}
    for path in folder.glob("*.png"):
        if path not in figures and is_our_figure(path):
            path.unlink(missing_ok=True)
    for path, png in figures.items():
        with whole_file(path) as partial:
            partial.write_bytes(png)
    write_text(folder / _PAGE, html)
    return Reported(folder / _PAGE, list(figures), page.missing, comparisons)
