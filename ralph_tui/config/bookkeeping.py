"""Tells work from bookkeeping: the plan, the prompt and the agent's notes."""

import re
from collections.abc import Callable, Collection, Iterable
from fnmatch import translate
from pathlib import Path

# The files in which agents keep their running notes. `progress.py` would be work.
NOTES_FILES = ("progress.txt", "progress.md", "progress.log", "progress", "activity.md")
_BOOKKEEPING = (
    *NOTES_FILES,
    *("progress.json", "progress.jsonl", "progress.yaml"),
    *("AGENT.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md", "ralph-tui.toml"),
    *(".ralph/", ".ralph-tui/", ".beads/", "/logs/", "*.log", "nohup.out"),
)


def notes_files(directory: Path, plan: Path | None) -> list[Path]:
    """The notes files that exist, beside the plan and where the agent runs."""
    folders = dict.fromkeys([plan.parent if plan else directory, directory])
    candidates = [folder / name for folder in folders for name in NOTES_FILES]
    return [path for path in candidates if path.is_file()]


def work_test(own_paths: Iterable[str], patterns: Collection[str]) -> Callable[[str], bool]:
    """A function that is true for the paths that are work.

    `own_paths` are exact. In `patterns`, one with no inner slash matches at any depth.
    """
    exact = [re.compile(re.escape(path) + r"(/|\Z)", re.IGNORECASE) for path in own_paths if path]
    globs = [_regex(glob) for glob in (*_BOOKKEEPING, *patterns) if not glob.startswith("!")]
    bookkeeping = re.compile("|".join(globs), re.IGNORECASE)

    def is_work(path: str) -> bool:
        if any(own.match(path) for own in exact):
            return False
        return not bookkeeping.match(path) or is_declared_work(path, patterns)

    return is_work


def is_declared_work(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern that starts with `!` says that the file is work, whatever its name."""
    globs = (pattern[1:] for pattern in patterns if pattern.startswith("!"))
    return any(re.match(_regex(glob), path, re.IGNORECASE) for glob in globs)


def _regex(pattern: str) -> str:
    depth = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    name = pattern.strip("/")
    return f"{depth}(?:{translate(name)}|{translate(name + '/*')})"
