"""Re-estimation under Lightning: an epoch is one pass of statistics and one update."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import lightning
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from torch.utils.data import DataLoader

from sbhmm.estimation import Alignment, CollectiveReestimation, Takes


class Reestimation(lightning.LightningModule):
    """Runs one epoch for each entry of `schedule`, and logs `stage/log_likelihood_per_frame`."""

    def __init__(self, stage: str, estimator: CollectiveReestimation, schedule: Sequence[Alignment]) -> None:
        super().__init__()
        self.stage, self.estimator, self.schedule = stage, estimator, schedule
        self.automatic_optimization = False
        self.log_likelihood, self.frames = 0.0, 0

    @property
    def per_frame(self) -> float:
        return self.log_likelihood / self.frames

    def configure_optimizers(self) -> list[Any]:
        return []

    def on_train_epoch_start(self) -> None:
        self.log_likelihood, self.frames = 0.0, 0

    def training_step(self, takes: Takes) -> None:
        self.log_likelihood += float(self.estimator(takes, self.schedule[self.current_epoch]).sum())
        self.frames += int(takes.lengths.sum())

    def on_train_epoch_end(self) -> None:
        self.estimator.step()
        if self.logger:
            self.logger.log_metrics({f"{self.stage}/log_likelihood_per_frame": self.per_frame}, self.current_epoch)


class _PassesBar(lightning.Callback):
    """One bar for a whole stage. Lightning's own would restart with each of its short epochs."""

    def on_train_start(self, trainer: lightning.Trainer, module: Any) -> None:
        columns = "{task.description:<16}", BarColumn(), MofNCompleteColumn(), TextColumn("{task.fields[fit]}")
        self.progress = Progress(*columns)
        self.task = self.progress.add_task(module.stage, total=trainer.max_epochs, fit="")
        self.progress.start()

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Any) -> None:
        self.progress.update(self.task, advance=1, fit=f"log-likelihood per frame {module.per_frame:.3f}")

    def on_train_end(self, *_: Any) -> None:
        self.progress.stop()

    def on_exception(self, *_: Any) -> None:
        self.progress.stop()


@dataclass(frozen=True)
class Monitor:
    """Where training reports: curves to a logger, and a bar for each stage. `prefix` goes before the stages' names."""

    logger: Logger | None = None
    progress: bool = False
    prefix: str = ""

    @classmethod
    def with_tensorboard(cls, folder: Path) -> "Monitor":
        return cls(TensorBoardLogger(folder, name="", default_hp_metric=False), progress=True)

    def within(self, name: str) -> "Monitor":
        return replace(self, prefix=f"{self.prefix}{name} ")

    def fit(
        self, stage: str, estimator: CollectiveReestimation, schedule: Sequence[Alignment], batches: list[Takes]
    ) -> None:
        if not schedule:
            return
        with _without_banners():
            trainer = lightning.Trainer(
                accelerator="cpu",
                devices=1,
                max_epochs=len(schedule),
                logger=self.logger or False,
                callbacks=[_PassesBar()] if self.progress else [],
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
                enable_autolog_hparams=False,
            )
            loader: DataLoader[Takes] = DataLoader(batches, batch_size=None)  # type: ignore[arg-type]
            trainer.fit(Reestimation(self.prefix + stage, estimator, schedule), loader)


@contextmanager
def _without_banners() -> Iterator[None]:
    """Lightning's notes about accelerators and loggers would bury the bars."""
    banners = logging.getLogger("lightning.pytorch")
    level = banners.level
    banners.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        banners.setLevel(level)
