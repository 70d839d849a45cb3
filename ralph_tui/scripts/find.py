"""Finds a folder's loop scripts by name, and other runners' configs. It parses nothing."""

import os
import re
from pathlib import Path

_AGENTS = (
    *("claude", "opencode", "codex", "gemini", "amp", "pi", "copilot", "qwen", "goose", "kimi"),
    *("kiro", "cursor", "aider", "droid", "crush", "auggie", "cline", "kilocode"),
)
# The agent that each program is, whether or not we can run it.
AGENT_PROGRAMS = {
    **{name: name for name in _AGENTS},
    **dict.fromkeys(("claude-code", "ccr"), "claude"),
    **dict.fromkeys(("cursor-agent", "agent"), "cursor"),
    "gemini-cli": "gemini",
    "kiro-cli": "kiro",
    "opencode-ai": "opencode",
    "qwen-code": "qwen",
    "pi-coding-agent": "pi",
}
AGENT_NAME = re.compile(rf"(?<![\w.-])(?:{'|'.join(AGENT_PROGRAMS)})(?![\w.-])")
RUNNER_CONFIGS = (".ralphrc", ".ralphy/config.yaml", ".ralph-tui/config.toml")

_FOLDERS = (
    *("", "ralph", ".ralph", "scripts/ralph", "scripts", "plans", "plans/ralph", "bin", "tools"),
    *("tools/ralph", "script", "agent", ".agent", ".agents", ".agents/ralph", "loop", "ralph-loop"),
    *(".claude", ".claude/ralph", ".claude/scripts", "docs/ralph", "tasks", "automation"),
)
_SUFFIXES = (".sh", ".bash", ".zsh")
_LOOP_WORD = re.compile(r"ralph|(?<![a-z])(?:afk|loop|once|wiggum)(?![a-z])")
_AGENT_WORD = re.compile(
    r"(?<![a-z])(?:claude|codex|opencode|gemini|copilot|qwen|cursor|amp|kiro|kimi|agent)(?![a-z])"
)
_PLAIN_WORDS = re.compile(r"ralph|afk|loop|once|wiggum|run|build|start|[^a-z]")
_OTHER_JOB = re.compile(
    r"review|plan|test|setup|install|init|enable|import|migrate|stat(?:us|s)|stop|clean|template"
    r"|example|convert|archive|watch|dashboard|hook"
)


def find_scripts(directory: Path) -> list[Path]:
    """The files that may be this folder's loop, likeliest first."""
    found: list[Path] = []
    for folder in _FOLDERS:
        try:
            names = sorted(os.listdir(directory / folder))
        except OSError:
            continue
        paths = (directory / folder / name for name in names if _may_be_a_loop(folder, name))
        found += filter(os.path.isfile, paths)
    return sorted(found, key=name_rank)


def is_script(name: str) -> bool:
    """Whether a file that the user names is a loop script or a runner's config, not a prompt."""
    return name.endswith((*_SUFFIXES, *RUNNER_CONFIGS))


def find_runner_configs(directory: Path) -> list[Path]:
    return [directory / name for name in RUNNER_CONFIGS if os.path.isfile(directory / name)]


def _may_be_a_loop(folder: str, name: str) -> bool:
    stem, suffix = os.path.splitext(name.casefold())
    if suffix not in _SUFFIXES:
        return name in ("ralph", "ralph-loop")
    return bool(_LOOP_WORD.search(stem) or _AGENT_WORD.search(stem) or "ralph" in folder)


def name_rank(script: Path) -> tuple[bool, bool, bool]:
    """Lower is likelier: `ralph.sh` comes before `ralph-v2.sh`, and that before `ralph-plan.sh`."""
    stem = script.stem.casefold()
    return bool(_OTHER_JOB.search(stem)), "once" in stem, bool(_PLAIN_WORDS.sub("", stem))


def is_named_for_ralph(script: Path) -> bool:
    """True if its name says that it runs the loop, whatever is in it. `loop.sh` does not."""
    stem = script.stem.casefold()
    return bool(re.search("ralph|afk", stem)) and not _OTHER_JOB.search(stem)
