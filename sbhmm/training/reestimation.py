"""Re-estimation under Lightning: an epoch is one pass of statistics and one update."""

from collections.abc import Sequence
from typing import Any

import lightning
from torch.utils.data import DataLoader

from sbhmm.estimation import Alignment, CollectiveReestimation, Takes


class Reestimation(lightning.LightningModule):
    """Runs one epoch for each entry of `schedule`, and logs `stage/log_likelihood_per_frame`."""

    def __init__(
        self, stage: str, estimator: CollectiveReestimation, schedule: Sequence[Alignment], batches: list[Takes]
    ) -> None:
        super().__init__()
        self.stage, self.estimator, self.schedule, self.batches = stage, estimator, schedule, batches
        self.automatic_optimization = False
        self.log_likelihood, self.frames = 0.0, 0

    @property
    def per_frame(self) -> float:
        return self.log_likelihood / self.frames

    @property
    def status(self) -> str:
        return f"log-likelihood per frame {self.per_frame:.3f}"

    def train_dataloader(self) -> DataLoader[Takes]:
        return DataLoader(self.batches, batch_size=None)  # type: ignore[arg-type]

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
