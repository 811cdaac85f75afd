"""The one exception that means "fix your input", as opposed to "report a bug"."""

from collections.abc import Sequence


class InputError(ValueError):
    """Bad data or settings. The message is one line that names the file or option, and the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def first_few(items: Sequence[str], separator: str = "; ", shown: int = 3) -> str:
    """A list short enough for a one-line message."""
    more = [f"and {len(items) - shown} more"] if len(items) > shown else []
    return separator.join([*items[:shown], *more])
