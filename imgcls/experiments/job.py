"""What every command that makes a run starts with: a config, its data, and then the run's folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from imgcls.config.grid import Grid
from imgcls.config.load import ConfigSource, load_config
from imgcls.config.overrides import Overrides
from imgcls.config.resolved import resolved_yaml
from imgcls.config.schema import Config
from imgcls.data.dataset import Dataset
from imgcls.data.load import load_dataset
from imgcls.pipeline import Recipe
from imgcls.rundir import DataRecord, Record, Run, require_unused
from imgcls.support.stopwatch import Stopwatch


@dataclass(frozen=True)
class Job:
    config: Config
    dataset: Dataset
    stopwatch: Stopwatch
    out: Path | None

    @classmethod
    def load(cls, source: ConfigSource, overrides: Overrides, out: str | Path | None) -> "Job":
        config, stopwatch = load_config(source, overrides), Stopwatch()
        folder = Path(out) if out else None
        require_unused(folder)
        with stopwatch.stage("load"), config.placing_errors():
            return cls(config, load_dataset(config.data), stopwatch, folder)

    def recipe(self, training_rows: int | None = None) -> Recipe:
        """The config's own settings, checked against this many training rows if given."""
        with self.config.placing_errors():
            recipe = self.config.recipe(self.dataset.samples.are_images)
            if training_rows is not None:
                recipe.check(self.dataset.samples.shape, training_rows)
        return recipe

    def create_run(
        self,
        command: Literal["train", "crossval", "bench"],
        grid: Grid | None = None,
        swept: Sequence[Recipe] = (),
    ) -> Run:
        config, dataset = self.config, self.dataset
        data = DataRecord(
            source=config.data.source,
            fingerprint=dataset.fingerprint,
            shape=dataset.samples.shape,
            classes=list(dataset.classes),
            rows={
                "train": len(dataset.train),
                "validation": len(dataset.validation),
                "test": len(dataset.test),
            },
            skipped=list(dataset.skipped),
        )
        record = Record(
            command=command, name=config.name, model=config.model.type, data=data, started=datetime.now(UTC)
        )
        text = resolved_yaml(config, self.recipe(), config.crossval.grid if grid is None else grid, swept)
        return Run.create(record, text, self.out)
