"""Signs: lasting notes, in a Gotchas section of the file that the agent reads by itself."""

import re
from pathlib import Path

from ralph_tui.agents.base import Agent
from ralph_tui.errors import RalphError
from ralph_tui.files import lossless_codec

_HEADING = re.compile(r"\ufeff?(#{1,6}) +(.*)")


def sign_file(root: Path, agent: Agent | None) -> Path:
    name = agent.notes_file if agent else "AGENTS.md"
    # OpenCode reads CLAUDE.md only while there is no AGENTS.md, so a new one would hide it.
    may_read_either = agent is None or agent.name in ("opencode", "custom")
    if may_read_either and not (root / name).exists() and (root / "CLAUDE.md").exists():
        return root / "CLAUDE.md"
    return root / name


def with_sign(old: bytes, sign: str) -> bytes:
    """Every byte that was there stays."""
    encoding, errors = lossless_codec(old)
    try:
        text = old.decode(encoding, errors)
    except UnicodeDecodeError:
        raise RalphError(f"The notes are not valid {encoding}.", "Save them as UTF-8.") from None
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    item = "- " + f"{newline}  ".join(sign.strip().splitlines()) + newline
    end = _end_of_gotchas(lines)
    if end is None:
        end, item = len(lines), f"{newline * bool(lines)}## Gotchas{newline * 2}{item}"
    unended = end > 0 and not lines[end - 1].endswith("\n")
    return "".join([*lines[:end], newline * unended, item, *lines[end:]]).encode(encoding, errors)


def _end_of_gotchas(lines: list[str]) -> int | None:
    level, end, fenced = 0, None, False
    for index, line in enumerate(lines):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and (heading := _HEADING.match(line)):
            if level:
                break
            level = len(heading[1]) if "gotchas" in heading[2].lower() else 0
        if level and line.strip():
            end = index + 1
    return end
