"""Racing the rungs on growing samples of the training rows, and dropping those that fall clearly behind."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from imgcls.config.load import load_config
from imgcls.config.schema import Config
from imgcls.core.errors import ImgclsError
from imgcls.data.readers.source import read_source
from imgcls.evaluation.answers import HeldOut
from imgcls.evaluation.ladder import Rung
from imgcls.evaluation.sweeps import SweepScores
from imgcls.experiments.baseline.budget import estimate_seconds, require_time, running_until, size_in_time
from imgcls.experiments.baseline.learning_curve import Measured
from imgcls.experiments.baseline.rungs import RungSettings
from imgcls.experiments.crossval.executors import run_here
from imgcls.experiments.crossval.out_of_fold import ENOUGH_SCORED_ROWS, enough_folds, usual_fold_count
from imgcls.experiments.crossval.sweep import Sweep
from imgcls.experiments.job import Job
from imgcls.features.embedding import Embedding
from imgcls.rundir import Baseline
from imgcls.support.progress import say
from imgcls.support.stopwatch import Stopwatch

_GROWTH = 4
_SMALLEST_SAMPLE = 1500  # and as many held-out rows are enough to drop a rung by
_ROOM_TO_CATCH_UP = 0.25  # of the leader's error: some models gain more from more rows than others do
_EMBEDDING_SIZE = "features.embedding.size"


@dataclass(frozen=True)
class Heat:
    """A rung's sweep on one sample."""

    sweep: Sweep
    scores: SweepScores
    answers: HeldOut
    seconds: float

    @property
    def rows(self) -> int:
        return len(self.sweep.job.dataset.train)


@dataclass(eq=False)
class Runner:
    settings: RungSettings
    overrides: dict[str, Any]
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    heats: list[Heat] = field(default_factory=list)
    behind: bool = False
    result: Rung | None = None
    """Set once its last heat has been saved as a run."""

    @property
    def rank(self) -> float:
        return self.heats[-1].scores.best.rank

    def curve(self) -> list[Measured]:
        """Its last heat on each sample."""
        heats = {heat.rows: heat for heat in self.heats}.values()
        return [Measured.on(heat.sweep.folds, heat.answers) for heat in heats]


@dataclass(eq=False)
class Race:
    job: Job
    """The data, and the settings that all the rungs share."""
    folder: Baseline
    deadline: float
    skipped: dict[str, str] = field(default_factory=dict)

    def run(self, runners: Sequence[Runner]) -> list[Runner]:
        """Returns those that were judged, each saved as a run."""
        total = len(self.job.dataset.train)
        samples = [total]
        while samples[0] // _GROWTH >= _SMALLEST_SAMPLE and self.job.config.crossval.folds != "holdout":
            samples.insert(0, samples[0] // _GROWTH)
        going = list(runners)
        for rows in samples:
            judged: list[Runner] = []
            for runner in going:
                if self._advance(runner, rows, judged, first=runner is runners[0] and not runner.heats):
                    judged.append(runner)
                if runner.heats and (rows == total or runner not in judged):
                    self._save(runner)
            for runner in judged if rows < total else ():
                if self._is_behind(runner, judged, _ROOM_TO_CATCH_UP):
                    runner.behind = True
                    self._save(runner)
            going = [runner for runner in judged if not runner.result]
        return [runner for runner in runners if runner.result]

    def _advance(self, runner: Runner, rows: int, judged: Sequence[Runner], first: bool) -> bool:
        """Whether the rung was scored on this sample, and is still in the race."""
        deadline, is_last = math.inf if first else self.deadline, rows == len(self.job.dataset.train)
        try:
            if runner.settings.embeds and not runner.heats:
                self._prepare_embedding(runner)
            sweep = self._plan(runner, rows, ENOUGH_SCORED_ROWS if is_last else _SMALLEST_SAMPLE)
            if deadline < math.inf:
                require_time(0, deadline)
                require_time(self._seconds_needed(runner, sweep), deadline)
            if runner.settings.slow and len(sweep.folds) > 1 and judged:
                self._score(runner, self._plan(runner, rows, 1), deadline)
                if self._is_behind(runner, judged, 0 if is_last else _ROOM_TO_CATCH_UP):
                    runner.behind = True
                    return False
            self._score(runner, sweep, deadline)
        except ImgclsError as failure:
            if first:
                raise
            if runner.heats:
                runner.behind = runner.heats[-1].rows == rows  # one fold is too few to win on
                say(f"{runner.settings.name:<17} goes no further: {failure}")
            else:
                self.skipped[runner.settings.name] = str(failure)
                say(f"{runner.settings.name:<17} skipped: {failure}")
            return False
        return True

    def _prepare_embedding(self, runner: Runner) -> None:
        """Under a budget, shrink the pictures that the network sees until there is time for them all."""
        (embedding,) = self._config(runner, {}).features
        assert isinstance(embedding, Embedding)
        embedding.require_available()
        if self.deadline < math.inf and _EMBEDDING_SIZE not in runner.overrides:
            dataset = self.job.dataset
            if size := size_in_time(embedding, dataset.samples.select(dataset.train), self.deadline):
                runner.overrides[_EMBEDDING_SIZE] = size
                say(f"To fit the budget, embeddings see the pictures at {size} pixels.")

    def _config(self, runner: Runner, overrides: dict[str, Any]) -> Config:
        rung = runner.settings
        content = {
            "data": {"source": self.job.config.data.source, "image_size": rung.image_size},
            "features": list(rung.features),
            "model": rung.model,
            "crossval": {"grid": rung.grid},
        }
        return load_config(content, runner.overrides | overrides, name=f"baseline-{rung.name}")

    def _plan(self, runner: Runner, rows: int, scored_rows: int) -> Sweep:
        """A sweep on the first `rows` training rows, over as few folds as hold `scored_rows` of them."""
        job, dataset = self.job, replace(self.job.dataset, train=self.job.dataset.train[:rows])
        # What the whole data decides holds for every sample of it.
        settings: dict[str, Any] = {
            "crossval.metric": job.metric,
            "model.class_weight": job.recipe().model.class_weight,
        }
        if rows < len(job.dataset.train):
            settings["data.train"] = rows
        if (folds := job.config.crossval.folds) != "holdout":
            count = folds if "crossval.folds" in runner.overrides else usual_fold_count(dataset)
            needed = enough_folds(dataset, count, scored_rows)
            settings["crossval.folds"] = count
            if needed < (job.config.crossval.scored_folds or count):
                settings["crossval.scored_folds"] = needed
        config = self._config(runner, settings)
        if runner.settings.image_size:
            with runner.stopwatch.stage("load"):
                found = runner.heats[0].sweep.job.dataset.found if runner.heats else read_source(config.data)
            dataset = replace(dataset, found=found)
        return Sweep.plan(Job(config, dataset, runner.stopwatch, self.folder.folder_of(runner.settings.name)))

    def _seconds_needed(self, runner: Runner, sweep: Sweep) -> float:
        if runner.settings.embeds or not runner.heats:
            return estimate_seconds(sweep, self.deadline)
        last = runner.heats[-1]
        growth = len(sweep.job.dataset.train) / last.rows
        return last.seconds / len(last.sweep.folds) * growth * (len(sweep.folds) + 1)

    def _score(self, runner: Runner, sweep: Sweep, deadline: float) -> None:
        rows, start = len(sweep.job.dataset.train), time.monotonic()
        store = self.folder.sweep_store(runner.settings.name, rows)
        scores = sweep.score(store, running_until(deadline))
        runner.heats.append(Heat(sweep, scores, sweep.held_out(store, scores), time.monotonic() - start))

    def _is_behind(self, runner: Runner, judged: Sequence[Runner], room: float) -> bool:
        leader = max(judged, key=lambda each: each.rank)
        least_lead, _ = leader.heats[-1].answers.lead_over(runner.heats[-1].answers, self.job.metric)
        return least_lead > room * (1 - leader.rank)

    def _save(self, runner: Runner) -> None:
        heat, name = runner.heats[-1], runner.settings.name
        run = heat.sweep.create_run()
        run.sweep_store = self.folder.sweep_store(name, heat.rows)
        heat.sweep.finish(run, run_here)
        best, seconds = heat.scores.best, sum(runner.stopwatch.seconds.values())
        mean, std, accuracy, balanced = (
            x or 0.0 for x in (best.mean, best.std, best.accuracy, best.balanced_accuracy)
        )
        runner.result = Rung(name, mean, std, accuracy, balanced, heat.rows, len(heat.sweep.folds), seconds)
        say(f"{name:<17} {mean:6.1%} on {heat.rows:,} rows, in {seconds:,.1f} s")
