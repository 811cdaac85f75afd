"""The one exception that means "fix your input", as opposed to "report a bug"."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """Bad data or settings. The message names the file or option, and the cause, in one line for each fault."""

    @property
    def problems(self) -> list[str]:
        first, *listed = str(self).split("\n  ")
        return listed or [first]


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_none(problems: Sequence[str], count: int | None = None) -> None:
    """Refuse with every one of `problems`. Several get an indented line each, below their number."""
    if len(problems) > 1:
        raise InputError("\n  ".join([f"{count or len(problems)} things to fix:", *problems]))
    require(not problems, "".join(problems))


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of what is being read before any fault in it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def first_few(items: Sequence[str], separator: str = "; ", shown: int = 3) -> str:
    """A list short enough for a one-line message."""
    more = [f"and {len(items) - shown} more"] if len(items) > shown else []
    return separator.join([*items[:shown], *more])
