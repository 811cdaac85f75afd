"""The configs' recipes, for use from Python."""

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra

from sbhmm.cli.options import parse_options
from sbhmm.training import Recipe


def load_recipe(*options: str) -> Recipe:
    """The recipe that `train.py` would follow, as in `load_recipe("task=identify", "recipe=paper")`."""
    if GlobalHydra.instance().is_initialized():
        return parse_options(compose("train", list(options)), Recipe)
    with initialize_config_module("sbhmm.conf", version_base="1.3"):
        return load_recipe(*options)
