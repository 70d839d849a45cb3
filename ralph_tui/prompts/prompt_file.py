"""Reads a prompt that the user wrote, and refuses one that no agent could be given."""

from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.files import decode_text

MAX_PROMPT_BYTES = 4 * 2**20


def read_prompt_file(path: Path) -> str:
    hint = "Name the prompt file as in `ralph-tui run PROMPT.md`, or give the text with -p."
    try:
        with path.open("rb") as file:
            data = file.read(MAX_PROMPT_BYTES + 1)
    except OSError as error:
        raise RalphError(f"Cannot read the prompt {path}: {error.strerror}.", hint) from None
    check_prompt_size(data, str(path))
    if not (text := decode_text(data)).strip():
        raise RalphError(f"The prompt {path} is empty.", "Write the prompt there, or remove it.")
    if "\0" in text:
        raise RalphError(f"The prompt {path} is not a plain text file.", "Save it as UTF-8 text.")
    return text


def check_prompt_size(data: bytes, source: str) -> None:
    if len(data) > MAX_PROMPT_BYTES:
        raise RalphError(
            f"The prompt {source} is over {MAX_PROMPT_BYTES // 2**20} MB.",
            "Move the bulk to a file that the prompt tells the agent to read.",
        )
