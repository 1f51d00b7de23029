"""The page of one run: which panels it gets, and its headline."""

from contextlib import suppress

from imgcls.core.errors import ImgclsError
from imgcls.reports import wording
from imgcls.reports.page import Notice, Page, Section, Stat
from imgcls.reports.panels import classes, data, learned, mistakes, provenance, sweep, timings
from imgcls.reports.result import Result
from imgcls.reports.saved import SavedRun, Scored
from imgcls.reports.wording import counted, duration, interval, margin

_MOST_NAMES = 10


def run_page(saved: SavedRun) -> Page:
    record = saved.record
    stats = [*score_stats(saved), *_other_stats(saved)]
    title = f"{describe_model(saved)} on {wording.data_name(record)}"
    shape = "×".join(map(str, record.data.shape))
    subtitle = (
        f"{saved.run.path.resolve().name} · {counted(record.data.rows['train'], f'training {saved.noun}')} "
        f"of {shape}{'' if saved.has_images else ' values'} · {len(record.data.classes):,} classes"
    )
    return Page(title, subtitle, stats, run_notices(saved), run_sections(saved))


def describe_model(saved: SavedRun) -> str:
    """Such as `k-NN` or `Softmax with hog + hue_histogram`."""
    record = saved.record
    if record.command == "bench":
        return "Distance variants"
    name = {"knn": "k-NN", "svm": "SVM", "two_layer": "Two-layer net", "majority": "Majority class"}.get(
        record.model, record.model.capitalize()
    )
    with suppress(ImgclsError):
        if (features := " + ".join(feature.type for feature in saved.recipe().features)) != "pixels":
            return f"{name} with {features}"
    return name


def run_sections(saved: SavedRun) -> list[Section]:
    record, metrics, scores = saved.record, saved.metrics_if_any(), saved.scores()
    sections = [_evaluation_section(saved, scored) for scored in scores]

    results = Section("Distance variants" if record.command == "bench" else "Choosing the settings")
    if metrics and record.command == "bench":
        results.add("timings", timings.distance_variants, saved)
    elif metrics and record.command == "crossval":
        results.add("cross-validation", sweep.sweep_panels, saved)
        results.note = _sweep_note(metrics)
    elif record.status == "finished":
        with results.attempt("scores"):
            saved.metrics()
    # Before an evaluation, the sweep is the main result.
    sections.insert(sum(scored.split != "validation" for scored in scores), results)

    model = Section("Inside the model")
    if saved.run.has_model:
        model.add("training curves", learned.curves, saved)
        model.add("weights", learned.weight_pictures, saved)
        model.add("patch dictionary", learned.patch_dictionary, saved)
        if record.model == "knn":
            from imgcls.reports.panels import neighbours  # SciPy is slow to import

            model.add("distance matrix", neighbours.distance_matrix, saved)
            model.add("decision regions", neighbours.decision_regions, saved)

    images = Section("The data")
    if saved.has_images:
        images.add("samples", data.samples, saved)
        images.add("mean image", data.mean_images, saved)
    images.add("skipped files", provenance.skipped_files, saved)

    repeating = Section("Time and settings")
    repeating.add("time", timings.stages, saved, scores)
    repeating.add("commands", provenance.commands, saved, scores)
    repeating.add("config", provenance.config, saved)
    return [*sections, model, images, repeating]


def score_stats(saved: SavedRun) -> list[Stat]:
    """The run's scores, the one that says most about new images first."""
    scores = saved.scores()
    stats = [_accuracy_stat(saved, scored) for scored in scores if scored.split != "validation"][:3]
    if best := saved.metrics_if_any().get("best"):
        chosen = wording.settings(best["params"])
        if (folds := len(best["fold_accuracies"])) > 1:
            detail = f"± {100 * best['std']:.1f} over {folds} folds{', with ' if chosen else ''}{chosen}"
            stats.append(Stat("Cross-validation", f"{best['mean']:.1%}", detail))
    return stats + [_accuracy_stat(saved, scored) for scored in scores if scored.split == "validation"]


def run_notices(saved: SavedRun) -> list[Notice]:
    run, record, scores = saved.run, saved.record, saved.scores()
    notices = []
    if run.status != "finished":
        resumable = run.status == "interrupted" and record.command == "crossval"
        state = {"running": "is still running", "failed": "failed", "interrupted": "was interrupted"}[
            run.status
        ]
        command = provenance.command("crossval", "--resume", run.path) if resumable else ""
        notices.append(Notice(f"This run {state}. {record.error or ''}", command))
    if saved.awaits_test():
        if record.data.rows["test"]:
            text = f"The test {saved.noun} have not been scored. Once the settings are final, run:"
            notices.append(Notice(text, provenance.command("eval", run.path)))
        elif all(scored.split == "validation" for scored in scores):
            text = f"This run has no test {saved.noun}. To score it on other labelled ones, run:"
            notices.append(Notice(text, provenance.command("eval", run.path, "--data", "PATH")))
    for scored in scores:
        summary = scored.summary
        if summary["repeats"]:
            share = f"{summary['repeats']:,} of the {summary['total']:,}"
            text = f"{share} {scored.label} {saved.noun} repeat training ones"
            if rest := summary["without_repeats"]:
                text += (
                    f". Without them the accuracy is {rest['accuracy']:.1%} (95% interval {interval(rest)})."
                )
            else:
                text += ", so that score says nothing about new ones."
            notices.append(Notice(text))
        if unknown := summary["unknown_classes"]:
            names = ", ".join(unknown[:_MOST_NAMES]) + (", …" if len(unknown) > _MOST_NAMES else "")
            notices.append(Notice(f"In {scored.label}, unknown to the model and counted as wrong: {names}"))
    return notices


def _accuracy_stat(saved: SavedRun, scored: Scored) -> Stat:
    summary = scored.summary
    label = (
        f"{scored.label.capitalize()} accuracy"
        if scored.label == scored.split
        else f"Accuracy on {scored.label}"
    )
    detail = (
        f"{summary['correct']:,} of {counted(summary['total'], saved.noun)}\n"
        f"{margin(summary)}: the 95% interval is {interval(summary)}"
    )
    return Stat(label, f"{summary['accuracy']:.1%}", detail)


def _other_stats(saved: SavedRun) -> list[Stat]:
    stats = []
    if saved.record.command == "bench":
        rows = saved.metrics_if_any().get("rows", [])
        for tuned in (row for row in rows if row["name"] == "tuned"):
            rival = min(
                (row for row in rows if row["metric"] == tuned["metric"] and row is not tuned),
                key=lambda row: row["seconds"],
            )
            detail = (
                f"{rival['seconds'] / tuned['seconds']:,.1f}× the speed of the fastest classic variant "
                f"({rival['name'].replace('_', ' ')})"
            )
            stats.append(Stat(f"Tuned {tuned['metric'].upper()} search", duration(tuned["seconds"]), detail))
    if seconds := sum(saved.record.seconds.values()):
        stats.append(Stat("Time", duration(seconds), f"for imgcls {saved.record.command}"))
    return stats


def _evaluation_section(saved: SavedRun, scored: Scored) -> Section:
    summary = scored.summary
    title = (
        f"{scored.label.capitalize()} results"
        if scored.label == scored.split
        else f"Results on {scored.label}"
    )
    commonest = max(row["total"] for row in summary["per_class"]) / summary["total"]
    note = (
        f"{summary['accuracy']:.1%} of {counted(summary['total'], saved.noun)}, {margin(summary)}. "
        f"With every class counting equally it is {summary['balanced_accuracy']:.1%}; "
        f"always answering with the commonest class would get {commonest:.1%}."
    )
    section = Section(title, note)
    section.add("class scores", classes.class_panels, scored)
    section.add(f"{scored.label} mistakes", mistakes.mistakes, saved, scored)
    return section


def _sweep_note(metrics: Result) -> str:
    best, count = metrics["best"], len(metrics["candidates"])
    if count == 1:
        return "There was one candidate, so nothing to choose."
    sentences = [
        f"The best of {count:,} candidates is {wording.settings(best['params'])}.",
        f"Its {best['mean']:.1%} is a little optimistic, because it was picked for that score.",
        *(
            f"The best {wording.short_key(key)} is the {end} that was tried; a wider grid may do better."
            for key, end in metrics["edges"].items()
        ),
    ]
    if diverged := sum(candidate["diverged"] for candidate in metrics["candidates"]):
        sentences.append(f"{counted(diverged, 'candidates')} diverged.")
    return " ".join(sentences)
