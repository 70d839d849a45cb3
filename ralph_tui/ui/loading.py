"""Makes the imports before the first frame cheaper. Call it before Textual is imported."""

import gc
import sys
from importlib import import_module


def prepare_imports() -> None:
    gc.disable()  # Imports make no garbage. The dashboard enables it after its first frame.
    if "ssl" in sys.modules:
        return
    # asyncio does without TLS when it cannot import it. That saves 8 ms, and we open no URL.
    sys.modules["ssl"] = None  # type: ignore[assignment]
    try:
        import_module("asyncio")
    finally:
        del sys.modules["ssl"]
