"""Differentiable sub-band hidden Markov models for speaker recognition."""

from typing import TYPE_CHECKING, Any

from sbhmm.errors import InputError

if TYPE_CHECKING:
    from sbhmm.recognition import Recogniser, load

__all__ = ["InputError", "Recogniser", "load"]


def __getattr__(name: str) -> Any:
    """Importing the package doesn't wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module 'sbhmm' has no attribute {name!r}")
    from sbhmm import recognition

    return getattr(recognition, name)
