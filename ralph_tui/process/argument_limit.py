"""How much the operating system allows on a command line."""

import os
import sys
from collections.abc import Sequence

_LINUX_ARGUMENT_BYTES = 128 * 1024
_HEADROOM_BYTES = 4096  # for the variables that are added at launch


def argument_bytes(word: str) -> int:
    """The size of one argument, with the NUL that ends it."""
    return len(word.encode(errors="replace")) + 1


def fits_command_line(argv: Sequence[str]) -> bool:
    """Whether a program can be started with these arguments and our environment."""
    sizes = [argument_bytes(word) for word in argv]
    if sys.platform == "linux" and max(sizes) > _LINUX_ARGUMENT_BYTES:
        return False
    # Each variable also takes a pointer, an "=" and a NUL.
    environment = sum(len(name) + len(value) + 10 for name, value in os.environb.items())
    return sum(sizes) + environment + _HEADROOM_BYTES <= os.sysconf("SC_ARG_MAX")
