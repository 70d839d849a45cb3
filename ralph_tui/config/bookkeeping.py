"""Tells work from bookkeeping: the plan, the prompt and the agent's notes."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate

# `progress.py` is work, so only the endings that notes have are listed.
_NOTES = (
    *(f"progress{ending}" for ending in ("", ".txt", ".md", ".log", ".json", ".jsonl", ".yaml")),
    *("AGENT.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md", "activity.md", "ralph-tui.toml"),
    *(".ralph/", ".ralph-tui/", "/logs/", "*.log", "nohup.out"),
)


def work_test(own_paths: Iterable[str], patterns: Iterable[str]) -> Callable[[str], bool]:
    """`own_paths` are exact. In `patterns`, one with no inner slash matches at any depth."""
    exact = [re.escape(path) + r"(/|\Z)" for path in own_paths if path]
    bookkeeping = re.compile("|".join([*exact, *map(_regex, (*_NOTES, *patterns))]), re.IGNORECASE)
    return lambda path: not bookkeeping.match(path)


def _regex(pattern: str) -> str:
    depth = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    name = pattern.strip("/")
    return f"{depth}(?:{translate(name)}|{translate(name + '/*')})"
