"""Starting a job's processes with Lightning's DDP strategy."""

import os
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies import DDPStrategy
from torch.multiprocessing import ProcessExitedException

from sbhmm.errors import InputError, counted
from sbhmm.team import Team
from sbhmm.training.monitor import without_banners


class _QuietDDP(DDPStrategy):
    def setup_environment(self) -> None:
        with without_banners():
            super().setup_environment()


def run_as_team(job: Callable[[Team], None], accelerator: str, devices: int, nodes: int) -> None:
    """Run `job`, which must pickle, in `devices` processes on each of `nodes` machines.

    Slurm or torchrun may have started them already, each with this call. Otherwise this machine's are started here.
    """
    size: dict[str, Any] = {"devices": devices, "num_nodes": nodes}
    # Lightning leaves a port and ranks in the environment, which would mislead a sweep's next job.
    with patch.dict(os.environ), without_banners():
        try:
            fabric = Fabric(accelerator=accelerator, strategy=(strategy := _QuietDDP()), **size)
            assert strategy.cluster_environment
            strategy.cluster_environment.validate_settings(devices, nodes)
        except ValueError as error:
            raise InputError(" ".join(str(error).split())) from None
        if not strategy.cluster_environment.creates_processes_externally:
            # By default Lightning would run the command line again, and with it the whole of a sweep.
            fabric = Fabric(accelerator=accelerator, strategy=_QuietDDP(start_method="spawn"), **size)
        try:
            # As bytes, since torch would pass tensors through shared memory, of which a container has little.
            failure = fabric.launch(partial(_as_member, pickle.dumps(job)))
        except ProcessExitedException as error:
            raise OSError(f"one of {counted(devices, 'worker')} stopped: {error}") from None
    if failure:
        raise failure


def _as_member(job: bytes, fabric: Fabric) -> InputError | OSError | None:
    """A mistake is handed back, for the command to report once."""
    try:
        pickle.loads(job)(Team(fabric.device, fabric.global_rank, fabric.world_size))
    except (InputError, OSError) as error:
        return error
    finally:
        torch.distributed.destroy_process_group()
    return None
