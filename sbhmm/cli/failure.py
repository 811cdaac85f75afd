"""How a command ends when it can't do its job."""

import sys
from typing import NoReturn


def fail(message: str) -> NoReturn:
    """End the command with exit status 2 and one line, below which only an indented list of faults may follow."""
    print("error:", "\n  ".join(" ".join(line.splitlines()) for line in message.split("\n  ")), file=sys.stderr)
    raise SystemExit(2)


def system_fault(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
