"""Tells work from bookkeeping: the plan, the prompt and the agent's notes."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from pathlib import Path

# The files in which agents keep their running notes. `progress.py` would be work.
NOTES_FILES = ("progress.txt", "progress.md", "progress.log", "progress", "activity.md")
_BOOKKEEPING = (
    *NOTES_FILES,
    *("progress.json", "progress.jsonl", "progress.yaml"),
    *("AGENT.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md", "ralph-tui.toml"),
    *(".ralph/", ".ralph-tui/", "/logs/", "*.log", "nohup.out"),
)


def notes_files(root: Path, plan: Path | None) -> list[Path]:
    """The notes files that exist, beside the plan and in the root."""
    folders = dict.fromkeys([plan.parent if plan else root, root])
    candidates = [folder / name for folder in folders for name in NOTES_FILES]
    return [path for path in candidates if path.is_file()]


def work_test(own_paths: Iterable[str], patterns: Iterable[str]) -> Callable[[str], bool]:
    """A function that is true for the paths that are work.

    `own_paths` are exact. In `patterns`, one with no inner slash matches at any depth.
    """
    exact = [re.escape(path) + r"(/|\Z)" for path in own_paths if path]
    globs = [_regex(pattern) for pattern in (*_BOOKKEEPING, *patterns)]
    bookkeeping = re.compile("|".join([*exact, *globs]), re.IGNORECASE)
    return lambda path: not bookkeeping.match(path)


def _regex(pattern: str) -> str:
    depth = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    name = pattern.strip("/")
    return f"{depth}(?:{translate(name)}|{translate(name + '/*')})"
