"""Where results go when the user doesn't say, and in a sweep."""

import os
import secrets
from datetime import datetime
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from sbhmm.errors import require

RUNS = Path("runs")


def new_run_folder(label: str) -> Path:
    """Not yet created, so that a failed run leaves nothing. The random ending keeps simultaneous runs apart."""
    return RUNS / f"{datetime.now():%Y%m%d-%H%M%S}-{label}-{secrets.token_hex(2)}"


def newest_model() -> Path:
    models = list(RUNS.rglob("*.safetensors"))
    require(models, f"there is no model under {RUNS.absolute()}: train one first, or give model_path=FILE")
    return max(models, key=lambda path: path.stat().st_mtime_ns)


def sweep_number(config: DictConfig, option: str) -> int | None:
    """This job's number, if the other jobs of a sweep would write to the same `option`."""
    hydra = HydraConfig.get()
    shared = hydra.mode == RunMode.MULTIRUN and not OmegaConf.is_interpolation(config, option)
    return int(hydra.job.num) if shared else None


def results_folder(config: DictConfig, label: str) -> Path:
    """The `out_dir` option, with a folder in it for each job of a sweep, or else a new one."""
    folder = Path(config.out_dir) if config.out_dir else new_run_folder(label)
    if config.out_dir and (number := sweep_number(config, "out_dir")) is not None:
        folder /= str(number)
    require_writable(folder)
    return folder


def require_writable(folder: Path) -> None:
    """Fail before the long work, not after it."""
    existing = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.exists())
    require(existing.is_dir(), f"{existing}: a file is in the way of the folder {folder}")
    require(os.access(existing, os.W_OK | os.X_OK), f"{existing}: no permission to write there")
