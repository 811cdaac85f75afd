"""The configs' recipes, for use from Python."""

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException

from sbhmm.cli.launch import explain
from sbhmm.cli.options import parse_options
from sbhmm.errors import InputError
from sbhmm.training import Recipe


def load_recipe(*options: str) -> Recipe:
    """The recipe that `train.py` would follow, as in `load_recipe("task=identify", "recipe=paper")`."""
    if GlobalHydra.instance().is_initialized():
        try:
            return parse_options(compose("train", list(options)), Recipe)
        except HydraException as error:
            raise InputError(explain(error)) from error
    with initialize_config_module("sbhmm.conf", version_base="1.3"):
        return load_recipe(*options)
