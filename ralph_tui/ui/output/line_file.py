"""Reads single lines from anywhere in a growing file, forwards or backwards, with no index."""

import os
from pathlib import Path

_FIRST_READ = 2048
_LARGEST_READ = 2**20


def whole_size(path: Path, known: int = 0) -> int:
    """Where the last finished line ends. `known` is an earlier answer."""
    try:
        size = os.stat(path).st_size
    except OSError:
        return 0
    return known if size == known else _after_newline(path, size, known if size > known else 0)


def line_at(path: Path, offset: int) -> bytes:
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            return file.readline()
    except OSError:
        return b""


def start_of_line(path: Path, offset: int, most: int) -> tuple[bytes, int]:
    """The first bytes of a line, and its whole length."""
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            start = rest = file.readline(most)
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(_LARGEST_READ)
            return start, file.tell() - offset
    except OSError:
        return b"", 0


def last_bytes(path: Path, most: int, after: int = 0) -> bytes:
    try:
        with open(path, "rb") as file:
            file.seek(max(after, file.seek(0, os.SEEK_END) - most))
            return file.read(most)
    except OSError:
        return b""


def start_of_line_before(path: Path, offset: int) -> int:
    return _after_newline(path, offset - 1)


def _after_newline(path: Path, end: int, floor: int = 0) -> int:
    """The offset after the last newline before `end`, else `floor`."""
    step = _FIRST_READ
    try:
        with open(path, "rb", buffering=0) as file:
            while end > floor:
                start = max(floor, end - step)
                if (found := os.pread(file.fileno(), end - start, start).rfind(b"\n")) >= 0:
                    return start + found + 1
                end, step = start, min(step * 4, _LARGEST_READ)
    except OSError:
        pass
    return floor
