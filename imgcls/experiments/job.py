"""What every command that makes a run starts with: a config, its data, and then the run's folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np

from imgcls import plugins
from imgcls.config.grid import Grid
from imgcls.config.resolved import as_given, resolved_yaml
from imgcls.config.schema import Config
from imgcls.core.decoding import Decoding
from imgcls.data.dataset import Dataset
from imgcls.data.load import load_dataset
from imgcls.data.remembered import RememberedRows
from imgcls.data.settings import NAMED_SETS
from imgcls.evaluation.metrics import Metric, is_imbalanced
from imgcls.pipeline.recipe import Recipe
from imgcls.rundir import DataRecord, Record, Run, SavedConfig, require_unused
from imgcls.support.stopwatch import Stopwatch


@dataclass(frozen=True)
class Job:
    config: Config
    dataset: Dataset
    stopwatch: Stopwatch
    out: Path | None

    @classmethod
    def load(cls, config: Config, out: Path | None) -> "Job":
        require_unused(out)
        stopwatch = Stopwatch()
        with stopwatch.stage("load"), config.placing_errors():
            dataset = load_dataset(config.data, config.crossval.folds == "holdout")
        return cls(config, dataset, stopwatch, out)

    @property
    def metric(self) -> Metric:
        if self.config.crossval.metric != "auto":
            return self.config.crossval.metric
        return "balanced_accuracy" if is_imbalanced(self.dataset.labels[self.dataset.train]) else "accuracy"

    def recipe(self, config: Config | None = None) -> Recipe:
        """The settings of the job's config, or of a variant of it, as they apply to this data."""
        samples = self.dataset.samples
        recipe = (config or self.config).recipe(samples.are_images)
        return recipe.resolved(samples.shape, self.dataset.labels[self.dataset.train])

    def saved_config(self, recipes: Sequence[Recipe], grid: Grid, swept: bool = False) -> SavedConfig:
        """The config as a run saves it, with all that was decided from the data."""
        config, samples = self.config, self.dataset.samples
        decided = {
            name: value
            for name, value in vars(samples.decoding).items()
            if name in type(config.data).model_fields and value != getattr(Decoding(), name)
        }
        if samples.files is not None:
            decided["image_size"] = samples.shape[0]
        used = replace(
            config,
            data=config.data.model_copy(update=decided),
            crossval=config.crossval.model_copy(update={"metric": self.metric}),
        )
        return SavedConfig(resolved_yaml(used, recipes, grid, swept), as_given(config))

    def create_run(
        self,
        command: Literal["train", "crossval", "bench"],
        saved: SavedConfig,
        **more: Any,
    ) -> Run:
        """`more` holds further fields of the run's record."""
        config, dataset = self.config, self.dataset
        rows = np.concatenate(list(dataset.splits.values()))
        groups = len(np.unique(dataset.groups[rows]))
        data = DataRecord(
            source=config.data.source,
            fingerprint=dataset.fingerprint,
            shape=dataset.samples.shape,
            classes=list(dataset.classes),
            rows={split: len(rows) for split, rows in dataset.splits.items()},
            skipped=list(dataset.skipped),
            groups=groups if groups < len(rows) else None,
        )
        record = Record(
            command=command,
            name=config.name,
            model=config.model.type,
            data=data,
            metric=self.metric,
            plugins=list(plugins.SOURCES),
            started=datetime.now(UTC),
            **more,
        )
        with self.stopwatch.stage("load"):  # a public set's rows never change
            remembered = None if config.data.source in NAMED_SETS else RememberedRows.of(dataset)
        run = Run.create(record, saved, self.out)
        if remembered:
            run.save_rows(remembered)
        return run
