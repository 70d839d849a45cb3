"""The first text of the files that `init` writes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import Plan, PlanKind
from ralph_tui.text import one_line

_ADVICE = "Keep each task small enough for one iteration of ralph-tui."
_ISSUES_README = "README.md"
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
    plan_format = FORMATS[kind]
    text = plan_format.starter(one_line(goal, 10_000), f"{_ADVICE} {plan_format.how_to_add}")
    if kind == "issues":
        return f"{plan}/{_ISSUES_README}", text
    return plan, text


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
    """The agent's notes file. It never names the plan: a CLAUDE.md that does is the prompt."""
    lines = [
        "# Notes for the coding agent",
        "",
        "Every iteration reads this file, so keep it short: lasting facts, no diary.",
    ]
    if (root / "AGENTS.md").is_file():
        lines.append("Read AGENTS.md too.")
    commands = [
        f"- Build: `{command}`"
        for name, command in _BUILD_COMMANDS.items()
        if (root / name).is_file()
    ]
    commands += [f"- Check: `{check}`" for check in checks]
    if not commands:
        commands = ["None yet. When you set up the build and the tests, list them here."]
    return "\n".join([*lines, "", "## Commands", "", *commands]) + "\n"
