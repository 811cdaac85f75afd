"""The options that say what a command runs on."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from msgspec import Meta

from sbhmm.errors import counted, require
from sbhmm.team import Team
lazy from sbhmm.training.launching import run_as_team


@dataclass(frozen=True)
class Hardware:
    """A process for each of `devices` on each of `num_nodes` machines. On the CPU they share the cores."""

    device: Literal["auto", "cpu", "cuda"]
    devices: Annotated[int, Meta(ge=1, le=256)]
    num_nodes: Annotated[int, Meta(ge=1)]

    def __post_init__(self) -> None:
        started, wanted = _processes_started(), self.devices * self.num_nodes
        problem = f"the launcher started {started} process(es), and devices × num_nodes is {wanted}: make them equal"
        # Several processes that are each told to work alone may be meant to, as in a farm of separate jobs.
        require(wanted == 1 or started in (None, wanted), problem)
        if self.accelerator == "cuda":
            require(torch.cuda.is_available(), "device=cuda: torch finds no CUDA device here, so use device=cpu")
            found = counted(torch.cuda.device_count(), "GPU")
            hint = "lower it, or use device=cpu"
            require(
                self.devices <= torch.cuda.device_count(), f"devices={self.devices}: torch finds {found}, so {hint}"
            )

    @property
    def accelerator(self) -> str:
        return self.device if self.device != "auto" else "cuda" if torch.cuda.is_available() else "cpu"

    def run(self, job: Callable[[Team], None]) -> None:
        if self.devices * self.num_nodes > 1:
            run_as_team(job, self.accelerator, self.devices, self.num_nodes)
        else:
            job(Team(torch.device("cuda", torch.cuda.current_device()) if self.accelerator == "cuda" else Team.device))


def _processes_started() -> int | None:
    """By torchrun or Slurm. An interactive Slurm shell starts none, as Lightning also holds."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return int(os.environ["WORLD_SIZE"])
    if "SLURM_NTASKS" not in os.environ or os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive"):
        return None
    return int(os.environ["SLURM_NTASKS"])
