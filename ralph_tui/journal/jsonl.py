"""Typed values as JSON lines, in files that grow while others read them."""

import json
import math
import os
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")

_encoder = msgspec.json.Encoder()


def encode(value: object) -> bytes:
    try:
        return _encoder.encode(value) + b"\n"
    except UnicodeEncodeError:  # A file name that is not UTF-8 holds lone surrogates.
        return json.dumps(msgspec.to_builtins(value)).encode() + b"\n"


class Decoder(Generic[T]):
    def __init__(self, kind: Any) -> None:
        self._kind = kind
        self._decoder: msgspec.json.Decoder[T] = msgspec.json.Decoder(kind)

    def __call__(self, line: bytes) -> T | None:
        """None for a torn line, or for one that only a newer version understands."""
        try:
            return self._decoder.decode(line)
        except (ValueError, RecursionError, msgspec.DecodeError):
            try:
                loose = json.loads(line, parse_float=_finite, parse_constant=_finite)
                value: T = msgspec.convert(loose, self._kind)
            except (ValueError, RecursionError, msgspec.DecodeError):
                return None
            return value


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value


class Appender:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        size = os.fstat(self._fd).st_size
        self._torn = size > 0 and os.pread(self._fd, 1, size - 1) != b"\n"

    def append(self, lines: bytes) -> None:
        # After a crash or a full disk, a new line keeps the torn one from spoiling the next.
        rest = memoryview(b"\n" + lines if self._torn else lines)
        self._torn = True
        while rest:
            rest = rest[os.write(self._fd, rest) :]
        self._torn = False

    def put_back(self, path: Path) -> None:
        """Go on in a new file, with all that the deleted one held."""
        held = os.pread(self._fd, os.fstat(self._fd).st_size, 0)
        new = Appender(path)
        try:
            new.append(held)
            os.dup2(new._fd, self._fd, inheritable=False)
        finally:
            new.close()

    def sync(self) -> None:
        os.fsync(self._fd)

    def close(self) -> None:
        os.close(self._fd)


class Tail(Generic[T]):
    """Reads the whole lines that a file has gained since the last call."""

    def __init__(self, path: Path, decode: Decoder[T]) -> None:
        self._path = path
        self._decode = decode
        self.offset = 0

    def read(self, about_bytes: int = -1) -> list[T]:
        values: list[T] = []
        while not values and (lines := self._whole_lines(about_bytes)):
            values = [value for line in lines if (value := self._decode(line)) is not None]
        return values

    def _whole_lines(self, about_bytes: int) -> list[bytes]:
        try:
            with self._path.open("rb") as file:
                file.seek(self.offset)
                lines = file.readlines(about_bytes)
        except FileNotFoundError:
            return []
        if lines and not lines[-1].endswith(b"\n"):
            lines.pop()
        self.offset += sum(map(len, lines))
        return lines
