"""Loading a command's code."""

import atexit
import gc
import sys
from importlib import import_module
from types import ModuleType


def command_module(name: str) -> ModuleType:
    """torch and Lightning make many objects that live for ever. Searching them for garbage costs over a second."""
    if "torch" in sys.modules:
        return import_module(f"sbhmm.cli.{name}")
    gc.disable()
    try:
        return import_module(f"sbhmm.cli.{name}")
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(_thaw_for_triton)


def _thaw_for_triton() -> None:
    """Its bindings would list each object that was never collected."""
    if "triton" in sys.modules:
        gc.unfreeze()
