"""Makes the imports before the first frame cheaper. Call it before Textual is imported."""

import gc
import os
import sys
from importlib import import_module
from types import ModuleType


def prepare_imports() -> None:
    gc.disable()  # until `settle_memory`: start-up makes many objects and little garbage
    _import_asyncio()
    _raise_frame_rate()
    _import_app_without_palette()


def settle_memory() -> None:
    """What start-up made lives as long as we do, so no collection need look at it."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def _raise_frame_rate() -> None:
    """An answer that takes two frames would wait 16 ms between them. `Pace` limits the output."""
    if "TEXTUAL_FPS" in os.environ:
        return
    os.environ["TEXTUAL_FPS"] = "250"
    try:
        import_module("textual.constants")
    finally:
        del os.environ["TEXTUAL_FPS"]  # An agent may be working on a Textual app.


def _import_asyncio() -> None:
    if "ssl" in sys.modules:
        return
    # asyncio does without TLS when it cannot import it. That saves 8 ms, and we open no URL.
    sys.modules["ssl"] = None  # type: ignore[assignment]
    try:
        import_module("asyncio")
    finally:
        del sys.modules["ssl"]


class _Unused(ModuleType):
    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (), {})


def _import_app_without_palette() -> None:
    """We have a palette of our own. Textual's brings a dozen widgets, and 25 ms."""
    name = "textual.command"
    if name in sys.modules:
        return
    sys.modules[name] = _Unused(name)
    try:
        import_module("textual.app")
    finally:
        del sys.modules[name]
