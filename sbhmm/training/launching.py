"""Starting a job's processes with Lightning's DDP strategy."""

import logging
import os
import pickle
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies import DDPStrategy
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from sbhmm.errors import InputError, counted
from sbhmm.team import Team
from sbhmm.training.monitor import without_banners

# A process scores its whole share before it meets the others, so one may wait long for another.
_PATIENCE = timedelta(days=1)


class _QuietDDP(DDPStrategy):
    def setup_environment(self) -> None:
        with without_banners():
            super().setup_environment()


def run_as_team(job: Callable[[Team], None], accelerator: str, devices: int, nodes: int) -> None:
    """Run `job`, which must pickle, in `devices` processes on each of `nodes` machines.

    Slurm or torchrun may have started them already, each with this call. Otherwise this machine's are started here.
    """
    # Lightning leaves a port and ranks in the environment, which would mislead a sweep's next job.
    with patch.dict(os.environ), without_banners(), TemporaryDirectory() as folder:
        # torch would warn of each process that it stops after another's mistake.
        logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
        make = partial(Fabric, accelerator=accelerator, devices=devices, num_nodes=nodes)
        try:
            fabric = make(strategy=(strategy := _QuietDDP(timeout=_PATIENCE)))
            assert strategy.cluster_environment
            strategy.cluster_environment.validate_settings(devices, nodes)
        except ValueError as error:
            raise InputError(" ".join(str(error).split())) from None
        if strategy.cluster_environment.creates_processes_externally:
            fabric.launch(partial(_as_member, job))
            return
        # By default Lightning would run the command line again, and with it the whole of a sweep.
        fabric = make(strategy=_QuietDDP(timeout=_PATIENCE, start_method="spawn"))
        try:
            # As bytes, since torch would pass tensors through shared memory, of which a container has little.
            fabric.launch(partial(_as_child, pickle.dumps(job), Path(folder)))
        except (ProcessExitedException, ProcessRaisedException) as error:
            for note in sorted(Path(folder).glob("*.mistake")):
                raise pickle.loads(note.read_bytes()) from None
            if isinstance(error, ProcessRaisedException):
                raise
            raise OSError(f"one of {counted(devices, 'worker')} stopped: {error}") from None


def _as_member(job: Callable[[Team], None], fabric: Fabric) -> None:
    job(Team(fabric.device, fabric.global_rank, fabric.world_size))
    torch.distributed.destroy_process_group()


def _as_child(job: bytes, folder: Path, fabric: Fabric) -> None:
    """A mistake is left in `folder` for the command to report once, and the exit status stops the other processes."""
    try:
        _as_member(pickle.loads(job), fabric)
    except (InputError, OSError) as error:
        (note := folder / str(fabric.global_rank)).write_bytes(pickle.dumps(error))
        note.rename(note.with_suffix(".mistake"))
        os._exit(2)
