"""The page of one run: which panels it gets."""

from collections.abc import Sequence

from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.evaluation.tables import COUNT, PERCENT
from imgcls.reports import wording
from imgcls.reports.headline import data_line, run_notices, score_stats, time_stats
from imgcls.reports.page import Page, Panel, Section
from imgcls.reports.panels import (
    classes,
    confidence,
    curves,
    data,
    descriptors,
    distances,
    examples,
    learned,
    provenance,
    regions,
    sweep,
    timings,
)
from imgcls.reports.saved import SavedRun, Scored, if_readable
from imgcls.reports.wording import counted
from imgcls.support.tables import Table

_MOST_EVALUATIONS = 5


def run_page(saved: SavedRun) -> Page:
    title = f"{wording.capital(saved.description())} on {wording.data_name(saved.record)}"
    subtitle = f"{saved.run.path.resolve().name} · {data_line(saved)}"
    stats = [*score_stats(saved), *time_stats(saved)]
    return Page(title, subtitle, stats, run_notices(saved), run_sections(saved))


def run_sections(saved: SavedRun) -> list[Section]:
    scores = saved.scores()
    drawn = scores[:_MOST_EVALUATIONS]
    sections = [_evaluation_section(saved, scored) for scored in drawn]

    results = Section("Distance variants" if saved.record.command == "bench" else "Choosing the settings")
    results.add("timings", timings.distance_variants, saved)
    results.add("cross-validation", sweep.sweep_panels, saved)
    if swept := if_readable(saved.sweep):
        results.note = sweep.summary(swept)
    # Before an evaluation, the sweep is the main result.
    sections.insert(sum(scored.split != "validation" for scored in drawn), results)

    others = Section("Other evaluations", panels=_listed(scores[_MOST_EVALUATIONS:]))
    for name in saved.run.evaluation_names():
        with others.attempt(f"{name} results"):
            saved.evaluation(name)

    model = Section("Inside the model")
    model.add("training curves", curves.curves, saved)
    if saved.run.has_model:
        model.add("weights", learned.weight_pictures, saved)
        model.add("patch dictionary", learned.patch_dictionary, saved)
        model.add("features", descriptors.descriptors, saved)
        if scores:
            model.add("neighbours", examples.neighbours, saved, scores[0])
        model.add("distance matrix", distances.distance_matrix, saved)
        model.add("decision regions", regions.decision_regions, saved)

    images = Section("The data")
    if saved.has_images:
        images.add("samples", data.samples, saved)
        images.add("mean image", data.mean_images, saved)
    images.add("groups", data.groups, saved)
    images.add("skipped files", provenance.skipped_files, saved)

    repeating = Section("Time and settings")
    repeating.add("time", timings.stages, saved, drawn)
    repeating.add("commands", provenance.commands, saved, scores)
    repeating.add("config", provenance.config, saved)
    return [*sections, others, model, images, repeating]


def _evaluation_section(saved: SavedRun, scored: Scored) -> Section:
    scores = scored.evaluation.headline
    accuracy, balanced = scores.accuracy, scores.balanced_accuracy
    note = (
        f"The accuracy on {counted(scores.total, saved.noun)} is {accuracy.value:.1%}, where always "
        f"answering with the commonest class would get {accuracy.majority:.1%}. With every class counting "
        f"alike (balanced accuracy) it is {balanced.value:.1%}, against {balanced.majority:.1%}."
    )
    if scored.evaluation.without_repeats:
        note += f" Left out: {counted(scored.evaluation.repeats, 'repeats')} of training {saved.noun}."
    section = Section(scored.titled("results"), note)
    section.add("class scores", classes.class_panels, scored)
    section.add("probabilities", confidence.confidence_panels, saved, scored)
    section.add(f"{scored.label} mistakes", examples.mistakes, saved, scored)
    return section


def _listed(scores: Sequence[Scored]) -> list[Panel]:
    if not scores:
        return []
    headlines = [(scored.label, scored.evaluation.headline) for scored in scores]
    rows = [
        [label, each.leading.value, wording.interval(each.leading), each.total] for label, each in headlines
    ]
    metric = METRIC_NAMES[headlines[0][1].leading.metric]
    table = Table(["data", metric, "95% interval", "rows"], rows, {metric: PERCENT, "rows": COUNT})
    return [Panel("Their scores", "Their tables are in the run's folder.", table=table, wide=True)]
