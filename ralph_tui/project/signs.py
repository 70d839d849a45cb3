"""Signs: lasting notes, in a Gotchas section of the file that the agent reads by itself."""

import re
from pathlib import Path

from ralph_tui.agents.base import Agent
from ralph_tui.errors import RalphError
from ralph_tui.files import lossless_codec

_HEADING = re.compile(r"\ufeff?#{1,6} +(.*)")


def sign_file(root: Path, agent: Agent | None) -> Path:
    """The notes file that this agent reads in every iteration."""
    if agent and agent.name not in ("opencode", "custom"):
        return root / agent.notes_file
    # OpenCode reads CLAUDE.md only while there is no AGENTS.md, so a new one would hide it.
    if (root / "CLAUDE.md").exists() and not (root / "AGENTS.md").exists():
        return root / "CLAUDE.md"
    return root / "AGENTS.md"


def with_sign(old: bytes, sign: str) -> bytes:
    """The notes with one more item under Gotchas. Every byte that was there stays."""
    encoding, errors = lossless_codec(old)
    try:
        text = old.decode(encoding, errors)
    except UnicodeDecodeError:
        raise RalphError(f"The notes are not valid {encoding}.", "Save them as UTF-8.") from None
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)

    added = "- " + "\n  ".join(sign.strip().splitlines()) + "\n"
    position = _end_of_gotchas(lines)
    if position is None:
        position = len(lines)
        added = f"## Gotchas\n\n{added}"
        if lines:
            added = f"\n{added}"
    if lines and not lines[position - 1].endswith("\n"):
        added = f"\n{added}"
    lines.insert(position, added.replace("\n", newline))
    return "".join(lines).encode(encoding, errors)


def _end_of_gotchas(lines: list[str]) -> int | None:
    """The index after the last text of the Gotchas section, if there is such a section."""
    end = None
    in_gotchas = in_code_block = False
    for index, line in enumerate(lines):
        if line.lstrip().startswith(("```", "~~~")):
            in_code_block = not in_code_block
        if not in_code_block and (heading := _HEADING.match(line)):
            if in_gotchas:
                break
            in_gotchas = "gotchas" in heading[1].lower()
        if in_gotchas and line.strip():
            end = index + 1
    return end
