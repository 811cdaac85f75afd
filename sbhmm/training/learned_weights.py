"""Recombination weights learned under Lightning, by gradient through the recursion."""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor, nn
from torch.utils.data import DataLoader

from sbhmm.errors import InputError, require
from sbhmm.estimation import Examples
from sbhmm.features import Stream
from sbhmm.metrics import DetectionCurve
from sbhmm.models import LearnedWeights, SpeakerModel
from sbhmm.scoring import identification_loss, verification_loss
from sbhmm.team import Team
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.monitor import Monitor
from sbhmm.training.recipe import Recipe
from sbhmm.training.rehearsals import Rehearsal, rehearsals
lazy from sbhmm.metrics.plots import det_figure

# It draws the weights back towards equal, where a few speakers' quirks would otherwise settle them.
_WEIGHT_DECAY = 0.5
_CALIBRATION_RATE = 0.1


class Discrimination(lightning.LightningModule):
    """Only the weights learn, with a scale and a bias that turn scores into log odds. A batch is a rehearsal's index.

    A checkpoint holds no Gaussians: they are trained again, the same, and `fingerprint` checks that they will be.
    """

    def __init__(
        self,
        weights: LearnedWeights,
        trials: Sequence[Rehearsal],
        recipe: Recipe,
        streams: Sequence[Stream],
        fingerprint: str,
        team: Team = Team(),
    ) -> None:
        super().__init__()
        self.weights, self.recipe, self.streams, self.fingerprint = weights, recipe, streams, fingerprint
        self.team = team
        self.log_scale, self.bias = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
        self.lessons = [each for each in trials if not each.validates]
        self.tests = [each for each in trials if each.validates]
        self.results: list[tuple[Tensor, Tensor]] = []
        self.status = ""

    def configure_optimizers(self) -> torch.optim.Optimizer:
        calibration = {"params": [self.log_scale, self.bias], "lr": _CALIBRATION_RATE, "weight_decay": 0}
        groups: list[dict[str, Any]] = [{"params": self.weights.parameters()}, calibration]
        return torch.optim.AdamW(groups, self.recipe.weights.learning_rate, weight_decay=_WEIGHT_DECAY)

    def train_dataloader(self) -> DataLoader[int]:
        return DataLoader(range(len(self.lessons)), batch_size=None)  # type: ignore[arg-type]

    def val_dataloader(self) -> DataLoader[int]:
        return DataLoader(range(len(self.tests)), batch_size=None)  # type: ignore[arg-type]

    def training_step(self, step: int) -> Tensor:
        # The order depends on the epoch alone, so a run that resumes takes the same steps.
        shuffle = torch.Generator().manual_seed(self.recipe.seed + self.current_epoch)
        lesson = self.lessons[int(torch.randperm(len(self.lessons), generator=shuffle)[step])]
        loss = self.loss(*lesson.scores(differentiable=True, team=self.team))
        self._record({"loss": float(loss.detach())})
        return loss

    def on_after_backward(self) -> None:
        """The scale and the bias have their whole gradients already, as every process has every score."""
        for parameter in self.weights.parameters():
            parameter.grad = self.team.total(torch.zeros_like(parameter) if parameter.grad is None else parameter.grad)

    def loss(self, scores: Tensor, is_target: Tensor) -> Tensor:
        loss = verification_loss if self.recipe.task == "verify" else identification_loss
        return loss(scores * self.log_scale.exp() + self.bias, is_target)

    def validation_step(self, index: int) -> None:
        scores, is_target = self.tests[index].scores(differentiable=False, team=self.team)
        self.results.append((scores.cpu(), is_target))

    def on_validation_epoch_end(self) -> None:
        results, self.results = self.results, []
        if self.recipe.task == "identify":
            results = [(scores.log_softmax(1), is_target) for scores, is_target in results]
        scores, is_target = (torch.cat([each.flatten() for each in part]) for part in zip(*results, strict=True))
        if is_target.all() or not is_target.any():
            return
        curve = DetectionCurve.from_scores(scores.numpy(), is_target.numpy())
        self.status = f"validation EER {100 * curve.eer:.2f}%"
        loss = torch.stack([self.loss(each.to(self.device), targets) for each, targets in results]).mean()
        self._record({"validation_loss": float(loss), "validation_eer_percent": 100 * curve.eer})
        by_band = self.weights.band_logs.softmax(0).tolist()
        self._record({f"band {stream}": share for stream, share in zip(self.streams, by_band, strict=True)})
        if isinstance(self.logger, TensorBoardLogger):
            board = self.logger.experiment
            board.add_figure(
                "weights/det", det_figure({"validation": curve}, "Held-out enrolment takes"), self.global_step
            )
            for name, values in self.weights.named_parameters():
                board.add_histogram(f"weights/{name}", values, self.global_step)

    def _record(self, values: dict[str, float]) -> None:
        if self.logger:
            self.logger.log_metrics({f"weights/{name}": value for name, value in values.items()}, self.global_step)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["fingerprint"] = self.fingerprint


def learn_weights(model: SpeakerModel, data: TrainingSet, examples: Examples, recipe: Recipe, monitor: Monitor) -> None:
    """Give `model` learned weights."""
    # A run may resume for more epochs.
    settings = replace(recipe, weights=replace(recipe.weights, epochs=1))
    fingerprint = hashlib.sha256(repr((settings, sorted(data.fingerprints), data.speakers)).encode()).hexdigest()
    if monitor.resume:
        _require_resumable(monitor.resume, fingerprint, recipe.weights.epochs)
    description = replace(model.description, weights=recipe.weights.kind)
    weights = LearnedWeights(
        recipe.weights.kind, len(data.settings.streams), len(model.seeds.means), len(data.speakers)
    ).to(model.device)
    trials = list(rehearsals(description, data, examples, recipe, monitor))
    for rehearsal in trials:
        rehearsal.model.weights = weights
    module = Discrimination(weights, trials, recipe, data.settings.streams, fingerprint, monitor.team)
    require(module.lessons, "learning weights needs two speakers with several takes each: use weights=equal")
    monitor.run("weights", module, recipe.weights.epochs, resumable=True)
    model.description, model.weights = description, weights


def _require_resumable(path: Path, fingerprint: str, epochs: int) -> None:
    try:
        checkpoint = torch.load(path, "cpu", weights_only=True)
        same, done = checkpoint["fingerprint"] == fingerprint, checkpoint["epoch"] + 1
    except pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError:
        raise InputError(f"{path}: not a whole checkpoint of sbhmm's weights") from None
    require(same, f"{path}: the checkpoint is from other data or options: resume with the ones that made it")
    require(done <= epochs, f"{path}: the checkpoint has done {done} epochs, more than weights.epochs={epochs}")
