"""Running a stage of training under Lightning, and showing how it goes."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import lightning
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from sbhmm.estimation import Alignment, CollectiveReestimation, Takes
from sbhmm.team import Team
from sbhmm.training.reestimation import Reestimation


@dataclass(frozen=True)
class Monitor:
    """Where training runs: on the `team`. And where it reports: curves to a logger, and a bar for each stage.

    `prefix` goes before the stages' names. The stage that learns by gradient writes `checkpoint` after each epoch,
    and goes on from `resume`.
    """

    logger: Logger | None = None
    progress: bool = False
    checkpoint: Path | None = None
    resume: Path | None = None
    prefix: str = ""
    team: Team = Team()

    @classmethod
    def beside(cls, model_path: Path, resume: Path | None = None, team: Team = Team()) -> Monitor:
        """With bars, and with TensorBoard's records and the checkpoint named after the model. Only a leader reports."""
        if not team.leads:
            return cls(resume=resume, team=team)
        stem = model_path.absolute().with_suffix("")
        logger = TensorBoardLogger(f"{stem}-tensorboard", name="", default_hp_metric=False)
        return cls(logger, True, Path(f"{stem}-weights.ckpt"), resume, team=team)

    def within(self, name: str) -> Monitor:
        return replace(self, prefix=f"{self.prefix}{name} ")

    def fit(
        self, stage: str, estimator: CollectiveReestimation, schedule: Sequence[Alignment], batches: Sequence[Takes]
    ) -> None:
        """`batches` are this process's share."""
        if schedule:
            self.run(stage, Reestimation(self.prefix + stage, estimator, schedule, batches, self.team), len(schedule))

    def run(self, stage: str, module: lightning.LightningModule, epochs: int, resumable: bool = False) -> None:
        callbacks: list[lightning.Callback] = [_EpochsBar(self.prefix + stage)] if self.progress else []
        checkpoint, device = self.checkpoint if resumable else None, self.team.device
        if checkpoint:
            callbacks.append(_Checkpoint(checkpoint))
        with without_banners():
            # The module adds up the team's statistics itself, so to the trainer this process is alone, even in Slurm.
            trainer = lightning.Trainer(
                accelerator=device.type,
                devices=1 if device.index is None else [device.index],
                plugins=LightningEnvironment(),
                max_epochs=epochs,
                logger=self.logger or False,
                callbacks=callbacks,
                num_sanity_val_steps=-1,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
                enable_autolog_hparams=False,
            )
            trainer.fit(module, ckpt_path=self.resume.absolute() if resumable and self.resume else None)
        # Lightning leaves it on the CPU.
        module.to(device)


class _Checkpoint(lightning.Callback):
    """`ModelCheckpoint` would read braces in the user's file name as a template."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Any) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)


class _EpochsBar(lightning.Callback):
    """One bar for a whole stage. Lightning's own would restart with each of its short epochs."""

    def __init__(self, stage: str) -> None:
        columns = "{task.description:<16}", BarColumn(), MofNCompleteColumn(), TextColumn("{task.fields[status]}")
        self.progress, self.stage = Progress(*columns), stage

    def on_train_start(self, trainer: lightning.Trainer, module: Any) -> None:
        self.task = self.progress.add_task(
            self.stage, total=trainer.max_epochs, completed=trainer.current_epoch, status=""
        )
        self.progress.start()

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Any) -> None:
        self.progress.update(self.task, advance=1, status=module.status)

    def on_train_end(self, *_: Any) -> None:
        self.progress.stop()

    def on_exception(self, *_: Any) -> None:
        self.progress.stop()


@contextmanager
def without_banners() -> Iterator[None]:
    """Lightning's notes about accelerators and loggers would bury the bars."""
    levels = {(logger := logging.getLogger(f"lightning.{part}")): logger.level for part in ("pytorch", "fabric")}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
