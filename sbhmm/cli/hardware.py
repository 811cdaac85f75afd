"""The options that say what a command runs on."""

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
