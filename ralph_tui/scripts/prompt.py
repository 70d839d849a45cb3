"""Turns the text that a script gives its agent into a prompt that a run can follow."""

import os
import re
from pathlib import Path

from msgspec import Struct

from ralph_tui.scripts.model import Included, PromptPart
from ralph_tui.scripts.repo_files import matching_files
from ralph_tui.scripts.values import Guess, Part, Unknown
from ralph_tui.text import listed, one_line

_PROMPT_NAME = re.compile(r"(?i)prompt|ralph|instruct|loop|(^|/)(claude|codex|gemini)\.md")
_SHORT_TEXT = 200  # No longer than this, it only introduces or points to a file.
_DOCUMENT = re.compile(r"[\w./-]+\.(?:md|txt)\b")


class ScriptPrompt(Struct, frozen=True):
    parts: tuple[PromptPart, ...] = ()  # empty if it cannot be followed
    file: str = ""  # the one that most of it comes from
    problem: str = ""  # goes on from the script's name
    is_missing: bool = False  # its file does not exist


def read_prompt(parts: list[str | Part], root: Path, cwd: Path) -> ScriptPrompt:
    parts = [_with_relative_paths(part, root, cwd) for part in parts]
    parts += _file_pointed_to(parts, root, cwd)
    main = _main_file(parts, root)
    unknown = [part for part in parts if isinstance(part, Unknown)]
    if needed := [part for part in unknown if part.kind != "context"]:
        names = _listed([part.source for part in needed])
        if main and matching_files(root, main.path):
            problem = f"adds {names} to its prompt, which is left out."
            return ScriptPrompt((main,), main.path, problem)
        return ScriptPrompt(problem=f"builds its prompt from {names}, so that prompt is not used.")
    if main and not matching_files(root, main.path):
        problem = f"takes its prompt from {main.path}, which does not exist."
        return ScriptPrompt(problem=problem, is_missing=True)
    if not any(isinstance(part, Included) for part in parts) and not _own_text(parts):
        return ScriptPrompt(problem="gives its agent no prompt that can be read.")

    problems = []
    if unknown:
        names = _listed([part.source for part in unknown])
        problems.append(f"puts {names} in its prompt, which is not run")
    for part in parts:
        if isinstance(part, Included) and part.edited_with:
            problems.append(f"edits {part.path} with {part.edited_with}, and it is sent unedited")
    if Guess() in parts:
        problems.append("varies its prompt as it runs, and one form of it is used")
    problem = f"{'; it '.join(problems)}." if problems else ""
    followed = tuple(_to_send(part) for part in parts if not isinstance(part, Guess))
    return ScriptPrompt(followed, main.path if main else "", problem)


def _to_send(part: PromptPart | Unknown) -> PromptPart:
    return f"(not included: `{part.source}`)" if isinstance(part, Unknown) else part


def _listed(sources: list[str]) -> str:
    return listed([f"`{one_line(source, 50)}`" for source in dict.fromkeys(sources)], 1)


def _own_text(parts: list[str | Part]) -> str:
    return " ".join(" ".join(part for part in parts if isinstance(part, str)).split())


def _with_relative_paths(part: str | Part, root: Path, cwd: Path) -> str | Part:
    """An absolute path would lead a lane's agent out of its worktree."""
    if not isinstance(part, str):
        return part
    for folder in (cwd, root):
        relative = os.path.relpath(folder, cwd)
        part = part.replace(f"{folder}/", "" if relative == "." else f"{relative}/")
        part = re.sub(rf"{re.escape(str(folder))}(?![\w-])", relative, part)
    return part


def _file_pointed_to(parts: list[str | Part], root: Path, cwd: Path) -> list[str | Part]:
    """For a prompt such as "Follow @PROMPT.md": that file, to be added to it."""
    text = _own_text(parts)
    if any(isinstance(part, Included) for part in parts):
        return []
    if len(_DOCUMENT.sub("", text)) <= _SHORT_TEXT:
        for name in _DOCUMENT.findall(text):
            path = os.path.relpath(cwd / name, root)
            if "prompt" in os.path.basename(name).casefold() and matching_files(root, path):
                return ["\n\n", Included(path)]
    return []


def _main_file(parts: list[str | Part], root: Path) -> Included | None:
    """The included file that holds the instructions, unless the script's own text does."""
    files = [part for part in parts if isinstance(part, Included) and "*" not in part.path]
    own_length = len(_own_text(parts))
    by_name = sorted(files, key=lambda file: "prompt" not in os.path.basename(file.path).casefold())
    for file in by_name:
        name = os.path.basename(file.path)
        if _PROMPT_NAME.search(name) and not re.search(r"(?i)progress|\.json$|\.log$", name):
            size = _size(root, file)
            if own_length <= max(size, _SHORT_TEXT) and (size or not file.fallback):
                return file
    return max(files, key=lambda file: _size(root, file)) if files and not own_length else None


def _size(root: Path, file: Included) -> int:
    return sum(path.stat().st_size for path in matching_files(root, file.path))
