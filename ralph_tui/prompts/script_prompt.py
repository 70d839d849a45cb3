"""Fills in a prompt that was taken from the user's loop script."""

from collections.abc import Sequence
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.files import decode_text
from ralph_tui.prompts.prompt_file import MAX_PROMPT_BYTES, check_prompt_size
from ralph_tui.scripts.model import Included, IterationLimit, IterationNumber, PromptPart
from ralph_tui.scripts.repo_files import matching_files


def fill_script_prompt(root: Path, parts: Sequence[PromptPart], iteration: int, limit: int) -> str:
    """The included files are read now, and only if they are inside the repo."""
    prompt = ""
    for part in parts:
        match part:
            case Included():
                text = _included_text(root, part)
                prompt += text.rstrip("\n") if part.is_trimmed else text
            case IterationNumber():
                prompt += str(iteration)
            case IterationLimit():
                prompt += str(limit or "unlimited")
            case _:
                prompt += part
        check_prompt_size(prompt.encode(errors="replace"), "that the loop script builds")
    return prompt


def _included_text(root: Path, included: Included) -> str:
    paths = matching_files(root, included.path)
    if not paths:
        return included.fallback
    text = ""
    for path in paths:
        text += _read(path, from_end=bool(included.last_lines))
        if len(text) > MAX_PROMPT_BYTES:
            break
    lines = text.splitlines(keepends=True)
    return "".join(lines[-included.last_lines :][: included.first_lines or None])


def _read(path: Path, *, from_end: bool) -> str:
    try:
        with path.open("rb") as file:
            if from_end:
                file.seek(max(0, path.stat().st_size - MAX_PROMPT_BYTES))
            text = decode_text(file.read(MAX_PROMPT_BYTES + 1))
    except OSError as error:
        raise RalphError(
            f"Cannot read {path}, which the loop script puts in the prompt: {error.strerror}.",
            "Make it readable, or pass --script none.",
        ) from None
    return text.replace("\0", "").removesuffix("\n") + "\n"
