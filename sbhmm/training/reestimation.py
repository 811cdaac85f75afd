"""Re-estimation under Lightning: an epoch is one pass of statistics and one update."""

from collections.abc import Sequence
from typing import Any

import lightning
from torch.utils.data import DataLoader

from sbhmm.estimation import Alignment, CollectiveReestimation, Takes
from sbhmm.team import Team


class Reestimation(lightning.LightningModule):
    """Runs one epoch for each entry of `schedule`, and logs `stage/log_likelihood_per_frame`."""

    def __init__(
        self,
        stage: str,
        estimator: CollectiveReestimation,
        schedule: Sequence[Alignment],
        batches: Sequence[Takes],
        team: Team = Team(),
    ) -> None:
        super().__init__()
        self.stage, self.estimator, self.schedule, self.batches, self.team = stage, estimator, schedule, batches, team
        self.automatic_optimization = False
        self.status = ""

    def train_dataloader(self) -> DataLoader[int]:
        """One step an epoch, as there is one update. A process with no takes must also take it."""
        return DataLoader(range(1), batch_size=None)  # type: ignore[arg-type]

    def configure_optimizers(self) -> list[Any]:
        return []

    def training_step(self, _: int) -> None:
        log_likelihood, frames = self.team.total(self.estimator.gather(self.batches, self.schedule[self.current_epoch]))
        self.estimator.step(self.team)
        per_frame = float(log_likelihood / frames)
        self.status = f"log-likelihood per frame {per_frame:.3f}"
        if self.logger:
            self.logger.log_metrics({f"{self.stage}/log_likelihood_per_frame": per_frame}, self.current_epoch)
