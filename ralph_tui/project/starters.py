"""The first text of the files that `init` writes."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ralph_tui.plans.model import Plan, PlanKind
from ralph_tui.text import one_line

_ADVICE = "Keep each task small enough for one iteration of ralph-tui."
_ISSUES_README = "README.md"
_SHAPES: dict[PlanKind, str] = {
    "markdown": "Give each a line under Tasks: a dash, a space, `[ ]` and its title.",
    "json": "Give each an entry in userStories, with id, title, acceptanceCriteria and passes.",
    "yaml": "Give each an entry in tasks, with title and completed.",
    "issues": "Give each a file here, such as `001-add-login.md`; it moves to `done/` when done.",
}
_BUILD_COMMANDS = {
    "Cargo.toml": "cargo build",
    "go.mod": "go build ./...",
    "mvnw": "./mvnw compile",
    "gradlew": "./gradlew assemble",
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "pnpm install",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install",
    "Makefile": "make",
}


def starter_plan(plan: str, kind: PlanKind, goal: str) -> tuple[str, str]:
    """A file's name and text. It holds no example task, since a run would build it."""
    advice = f"{_ADVICE} {_SHAPES[kind]}"
    goal = one_line(goal, 10_000)
    if kind == "json":
        fields = {"description": goal, "notes": advice, "userStories": []}
        return plan, json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
    if kind == "yaml":
        return plan, f"# {advice}\ngoal: {json.dumps(goal)}\ntasks: []\n"
    text = f"# Plan\n\nGoal: {goal or '(say in a sentence what is to be built)'}\n\n"
    text += advice.replace(". ", ".\n") + "\n"
    if kind == "issues":
        return f"{plan}/{_ISSUES_README}", text
    return plan, text + "\n## Tasks\n"


def is_starter(plan: Plan | None) -> bool:
    """Whether `init` wrote this plan and it has no task yet."""
    if plan is None or plan.tasks:
        return False
    text = plan.text
    if plan.kind == "issues":
        with suppress(OSError):
            text = (plan.path / _ISSUES_README).read_text("utf-8", "replace")
    return _ADVICE in text


def notes_text(root: Path, checks: Sequence[str]) -> str:
    """It never names the plan: a CLAUDE.md that does is taken for the prompt."""
    builds = (command for name, command in _BUILD_COMMANDS.items() if (root / name).is_file())
    commands = [*(f"- Build: `{it}`" for it in builds), *(f"- Check: `{it}`" for it in checks)]
    lines = [
        "# Notes for the coding agent",
        "",
        "Every iteration reads this file, so keep it short: lasting facts, no diary.",
        *(["Read AGENTS.md too."] if (root / "AGENTS.md").is_file() else []),
        "",
        "## Commands",
        "",
        *(commands or ["None yet. When you set up the build and the tests, list them here."]),
    ]
    return "\n".join(lines) + "\n"
