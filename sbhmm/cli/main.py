"""The `sbhmm` command."""

import argparse
import sys
from importlib.metadata import version

from sbhmm.cli.launch import launch

_COMMANDS = {"train": "train speaker models on a corpus", "evaluate": "score a corpus's test rows and report errors"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="sbhmm", description="Sub-band HMMs for speaker verification.")
    parser.add_argument("--version", action="version", version=version("sbhmm"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in _COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(sys.argv[1:2]).command
    del sys.argv[1]
    launch(command)
