"""Reads JSON that may hold anything: a missing or wrong-typed value reads as empty."""

import json
from typing import Any

import msgspec

Json = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_LARGEST = 10**15  # sums of these still fit the transcript's 64-bit integers


def parse_object(line: bytes) -> Json | None:
    try:
        value = _decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError):
        if not line.lstrip().startswith(b"{"):
            return None
        try:  # Slower, but takes bad bytes, NaN and the half of an emoji that JavaScript cuts.
            value = json.loads(line.decode(errors="replace"), strict=False)
        except (ValueError, RecursionError):
            return None
    return value if type(value) is dict else None


def string(value: object) -> str:
    return value if type(value) is str else ""


def mapping(value: object) -> Json:
    return value if type(value) is dict else {}


def mappings(value: object) -> list[Json]:
    if type(value) is not list:
        return []
    if len(value) == 1 and type(value[0]) is dict:  # nearly every event of a flood
        return value
    return [item for item in value if type(item) is dict]


def number(value: object) -> float:
    return value if isinstance(value, int | float) and 0 < value < _LARGEST else 0


def count(value: object) -> int:
    return value if type(value) is int and 0 < value < _LARGEST else 0


def content_text(value: object) -> str:
    """A tool's result, which is a string or a list of text and image blocks."""
    if type(value) is str:
        return value
    return "\n".join(
        string(block.get("text")) or f"[{string(block.get('type'))}]" for block in mappings(value)
    )
