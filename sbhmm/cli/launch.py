"""Running a command under Hydra, with paths taken as typed and mistakes reported in one line."""

import os
import re
import sys
from pathlib import Path

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, open_dict
from omegaconf.errors import OmegaConfBaseException

from sbhmm.cli.failure import fail, system_fault
from sbhmm.cli.importing import command_module
from sbhmm.errors import InputError

_PATH_OPTION = re.compile(r"(\+{0,2}(?:model_path|out_dir|lexicon|resume|trials|\w+\.path))=(.+)", re.DOTALL)
# Hydra takes any name that is also a folder of configs as a choice among them. To evaluation these are plain
# values, so they pass through Hydra under another name. So do the changes that experiments hand on to their recipes.
_PLAIN_OPTIONS = {"evaluate": ("task=", "recipe=", "bands="), "experiment": ("recipe=", "verify.", "identify.")}


def launch(name: str, config_dir: Path | None = None) -> None:
    """Run a command once, or once for each job of a sweep. Configs come from the installed package by default."""
    if any(option.startswith("experiment=") for option in sys.argv[1:]):
        name = "experiment"

    def job(config: DictConfig) -> None:
        try:
            with open_dict(config):
                config.update(config.pop("_plain", {}))
            # Imported this late so that help and mistyped options don't wait for torch.
            command_module(name).run(config)
        except (InputError, OmegaConfBaseException) as error:
            fail(str(error).split("\n    full_key")[0])
        except OSError as error:
            fail(system_fault(error))

    sweeping = not {"-m", "--multirun", "hydra.mode=MULTIRUN"}.isdisjoint(sys.argv)
    options = sorted(sys.argv[1:], key=lambda option: option in ("-m", "--multirun"))
    options = [f"+_plain.{each}" if each.startswith(_PLAIN_OPTIONS.get(name, ())) else each for each in options]
    sys.argv[1:] = [_quote_paths(option, sweeping) for option in options]
    # Hydra would answer an unknown flag with a screenful of usage.
    if flags := [each for each in get_args_parser().parse_known_args()[1] if each.startswith("-")]:
        fail(f"there is no flag {flags[0]}: write options as name=value, or add --help to list them")
    # Hydra then leaves its errors to us.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    config_path = str(config_dir.resolve()) if config_dir else "pkg://sbhmm.conf"
    try:
        hydra.main(config_path, name, version_base="1.3")(job)()
    except (HydraException, OmegaConfBaseException) as error:
        fail(explain(error))


def _quote_paths(option: str, sweeping: bool) -> str:
    """Hydra's grammar rejects brackets, commas and most scripts. In a sweep, commas and `${...}` keep their meaning."""
    match = _PATH_OPTION.fullmatch(option)
    if not match or match[2] == "null" or (match[2][0] in "'\"" and match[2][0] == match[2][-1]):
        return option
    paths = match[2].split(",") if sweeping else [re.sub(r"(\\*)\$\{", r"\1\1\\${", match[2])]
    return f"{match[1]}=" + ",".join(QuotedString(_expand_home(path), Quote.single).with_quotes() for path in paths)


def _expand_home(path: str) -> str:
    """As in a shell, `~name` is an ordinary name where there is no such user. `Path.expanduser` would raise.

    OmegaConf would take a bare `???` for a missing value.
    """
    path = os.path.expanduser(path)  # noqa: PTH111
    return str(Path(path).absolute()) if path.startswith("~") or path == "???" else path


def explain(error: Exception) -> str:
    first_line = str(error).splitlines()[0]
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, choice = error.missing_cfg_file.rpartition("/")
        return f"{group}={choice} is unknown: choose from {', '.join(error.options)}"
    if isinstance(error, OverrideParseException):
        return f"can't read the option {error.override}: write it as name=value"
    if unknown := re.match(r"Could not override '(.*)'", first_line):
        hints = {"data.path": "add data=manifest, data=folder or data=kaldi", "noise.path": "add noise=files"}
        hints |= dict.fromkeys(("data.enroll_takes", "data.split"), "it is for data=folder and data=kaldi")
        return f"there is no option {unknown[1]} here: {hints.get(unknown[1], 'add --help to list the options')}"
    if ambiguous := re.match(r"Ambiguous value for argument '(.*)'", first_line):
        return f"{ambiguous[1]} has several values: add -m to sweep over them, or write a list as 'snr=[0,10]'"
    return first_line
