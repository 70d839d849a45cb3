"""The prompt: the user's words, then one short block when the loop has something to say."""

import re
from collections.abc import Sequence
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.plans.encoding import decode
from ralph_tui.plans.model import Plan
from ralph_tui.repo.model import Commit
from ralph_tui.setup.contracts import contract_text
from ralph_tui.setup.model import Setup

MAX_PROMPT_BYTES = 4 * 2**20
MAX_ISSUES_LISTED = 300
_ISSUE_TEXT_BUDGET = 60_000


def read_prompt_file(path: Path) -> str:
    mend = "Name the prompt file as in `ralph-tui run PROMPT.md`, or give the text with -p."
    try:
        with path.open("rb") as file:
            data = file.read(MAX_PROMPT_BYTES + 1)
    except OSError as error:
        raise RalphError(f"Cannot read the prompt {path}: {error.strerror}.", mend) from None
    check_prompt_size(data, str(path))
    if not (text := decode(data)).strip():
        raise RalphError(f"The prompt {path} is empty.", "Write the prompt there, or remove it.")
    return text


def check_prompt_size(data: bytes, source: str) -> None:
    if len(data) > MAX_PROMPT_BYTES:
        raise RalphError(
            f"The prompt {source} is over {MAX_PROMPT_BYTES // 2**20} MB.",
            "Move the bulk to a file that the prompt tells the agent to read.",
        )


def base_prompt(setup: Setup) -> str:
    """Read afresh for each iteration, so that the user can tune it while the loop runs."""
    if setup.contract and setup.plan_kind:
        plan, notes = setup.relative(setup.plan), setup.agent.notes_file
        return contract_text(setup.contract, plan, setup.plan_kind, notes, setup.options)
    return read_prompt_file(setup.prompt_file) if setup.prompt_file else setup.options.prompt


def compose(base: str, sections: Sequence[str]) -> str:
    if not (said := [section.strip() for section in sections if section]):
        return base
    gap = "\n" if base.endswith("\n") else "\n\n"
    return base + gap + "\n\n".join(["---\nFrom the loop that runs you:", *said]) + "\n"


def plan_section(setup: Setup, base: str, plan: Plan | None, commits: Sequence[Commit]) -> str:
    if plan is None:
        return ""
    where = setup.relative(setup.plan)
    if plan.kind == "issues":
        return _issues_section(where, plan, commits)
    # A whole name: PLAN.md is not named by IMPLEMENTATION_PLAN.md.
    named = re.search(rf"(?<![\w-]){re.escape(where)}(?![\w-])", base)
    return "" if named or setup.plan == setup.prompt_file else f"The plan is {where}."


def _issues_section(where: str, plan: Plan, commits: Sequence[Commit]) -> str:
    lines, budget = [f"The open issues (finished ones go to {where}/done/):"], _ISSUE_TEXT_BUDGET
    for task in plan.open_tasks[:MAX_ISSUES_LISTED]:
        budget -= len(task.detail)
        lines.append(f"\n## {where}/{task.file}: {task.title}")
        if budget > 0 and task.detail:  # Past that, the agent can read the file.
            lines.append(task.detail.strip())
    if (unlisted := len(plan.open_tasks) - MAX_ISSUES_LISTED) > 0:
        lines.append(f"\nAnd {unlisted:,} more in {where}/.")
    if commits:
        lines.append("\nThe last commits:")
        lines += [f"- {commit.sha[:7]} {commit.subject}" for commit in commits]
    return "\n".join(lines)
