"""The `sbhmm` command. Nothing slow is imported until the arguments are known to be right."""

import argparse
import sys
from importlib.metadata import version
from typing import NoReturn

from sbhmm.cli.failure import fail
from sbhmm.cli.importing import command_module
lazy from sbhmm.cli.launch import launch

_HYDRA_COMMANDS = {
    "train": "train speaker models on a corpus",
    "evaluate": "score a corpus's test rows and report errors",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        fail(message)


def _everyday_parsers() -> dict[str, _Parser]:
    parsers = {}

    def command(name: str, purpose: str, *positionals: str) -> _Parser:
        parser = parsers[name] = _Parser(prog=f"sbhmm {name}", description=purpose, allow_abbrev=False)
        for each in ("MODEL", *positionals):
            plain = each.removesuffix("...")
            parser.add_argument(plain.lower(), metavar=plain, nargs=None if each == plain else "+")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        return parser

    enroll = command("enroll", "add a speaker's phrase to a model, from about three takes", "SPEAKER", "AUDIO...")
    verify = command(
        "verify", "decide whether a speaker said a phrase: exit 0 to accept, 1 to reject", "SPEAKER", "AUDIO"
    )
    identify = command("identify", "say which of the enrolled speakers is speaking, if any", "AUDIO...")
    align = command("align", "find when each word, phone and state was spoken", "AUDIO")
    command("info", "describe a model and list who is enrolled")
    command("remove", "delete a speaker from a model", "SPEAKER")
    for parser in (enroll, verify, identify, align):
        parser.add_argument("--text", metavar="PHRASE", default="", help="the words spoken")
    for parser, rate, outcome in ((verify, 0.01, "get in"), (identify, 0.05, "be given a name")):
        purpose = f"how often a stranger may {outcome} ({rate})"
        parser.add_argument("--false-accept", metavar="RATE", type=float, default=rate, help=purpose)
    enroll.add_argument("--replace", action="store_true", help="replace the phrase if it is enrolled already")
    verify.add_argument("--plot", metavar="FILE", nargs="?", const="verify.png", help="draw the evidence (verify.png)")
    identify.add_argument(
        "--top", metavar="N", type=int, default=5, help="how many candidates to list, but in JSON (5)"
    )
    align.add_argument("--speaker", help="use this speaker's models, and not everybody's")
    align.add_argument("--tier", choices=("words", "phones", "states"), default="words", help="for CTM (words)")
    align.add_argument("--ctm", metavar="FILE", help="write the CTM here, and not to standard output")
    align.add_argument("--textgrid", metavar="FILE", help="write all tiers as a Praat TextGrid")
    return parsers


def main() -> None:
    everyday = _everyday_parsers()
    purposes = _HYDRA_COMMANDS | {name: parser.description for name, parser in everyday.items()}
    parser = _Parser(prog="sbhmm", description="Sub-band HMMs for speaker verification and identification.")
    parser.add_argument("--version", action="version", version=version("sbhmm"))
    commands = parser.add_subparsers(dest="command")
    for name, purpose in purposes.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(sys.argv[1:2]).command
    if command is None:
        fail(f"name a command: {', '.join(purposes)}")
    del sys.argv[1]
    if command in everyday:
        arguments = everyday[command].parse_intermixed_args()
        command_module("everyday").run(command, arguments)
    else:
        launch(command)
