"""The `sbhmm` command."""

import argparse
import sys
from importlib.metadata import version
from typing import NoReturn

from sbhmm.cli.launch import fail, launch

_COMMANDS = {"train": "train speaker models on a corpus", "evaluate": "score a corpus's test rows and report errors"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        fail(message)


def main() -> None:
    parser = _Parser(prog="sbhmm", description="Sub-band HMMs for speaker verification.")
    parser.add_argument("--version", action="version", version=version("sbhmm"))
    commands = parser.add_subparsers(dest="command")
    for name, purpose in _COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(sys.argv[1:2]).command
    if command is None:
        fail(f"name a command: {', '.join(_COMMANDS)}")
    del sys.argv[1]
    launch(command)
