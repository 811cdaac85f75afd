"""From Hydra's untyped configs to checked records."""

import re
from typing import Literal, get_args, get_origin, get_type_hints

import msgspec
from omegaconf import DictConfig, OmegaConf

from sbhmm.errors import InputError


def parse_options[Record](config: DictConfig, record: type[Record]) -> Record:
    try:
        return msgspec.convert(_with_text_keys(OmegaConf.to_container(config, resolve=True)), record, str_keys=True)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        problem, _, place = str(error).replace("`key` in ", "").partition(" - at `$.")
        option = place.rstrip("`").partition("[")[0]
        if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
            raise InputError(f"{option}.{missing[1]} needs a value".lstrip(".")) from None
        value = OmegaConf.select(config, option)
        if choices := _choices(record, option):
            raise InputError(f"{option}={value} is unknown: choose from {', '.join(choices)}") from None
        raise InputError(f"{option}={value} is not valid: {problem[0].lower()}{problem[1:]}") from None


def _with_text_keys(value: object) -> object:
    """A key that is a number in a config file is text on the command line."""
    return {str(key): _with_text_keys(each) for key, each in value.items()} if isinstance(value, dict) else value


def _choices(record: type, option: str) -> tuple[str, ...]:
    hint = record
    for name in option.split("."):
        hint = get_type_hints(hint).get(name, object)
    return next((get_args(each) for each in (hint, *get_args(hint)) if get_origin(each) is Literal), ())
