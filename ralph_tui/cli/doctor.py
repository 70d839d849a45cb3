"""`doctor`: prints the survey's findings, and adds what only starting the agent can tell."""

import json
import os
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from ralph_tui.agents.acp.agent import AcpCommand
from ralph_tui.agents.custom import Custom
from ralph_tui.agents.spend import spend
from ralph_tui.agents.table import agent_for
from ralph_tui.config.options import Options
from ralph_tui.config.sandbox import login_hint
from ralph_tui.config.setup import relative_to_root
from ralph_tui.engine.trial import Trial, agent_version, try_agent
from ralph_tui.errors import RalphError
from ralph_tui.marks import MARKS
from ralph_tui.project.discover import with_agent
from ralph_tui.project.next_launch import next_launch
from ralph_tui.project.survey import ProjectFinding, ProjectSurvey, survey
from ralph_tui.prompts.compose import base_prompt
from ralph_tui.rules.verdict import sentinels
from ralph_tui.text import duration, one_line, plural

_LINT_OF_A_KIND = 5
_INDENT = " " * 21
_UNWRAPPED = 10_000


def run_doctor(
    directory: Path, flags: Mapping[str, Any], *, as_json: bool, tries_login: bool
) -> int:
    project = survey(directory, flags)
    findings = []
    for finding in project.findings:
        if finding.name != "agent" or finding.blocks:
            findings.append(finding)
            continue
        options = with_agent(project.options, project.directory)
        findings.append(_with_version(finding, options))
        if tries_login:
            findings.append(_login_finding(try_agent(options, project.directory), options))

    ready = not any(finding.blocks for finding in findings)
    if as_json:
        print(
            json.dumps({"ready": ready, "items": to_builtins(findings), "setup": _setup(project)})
        )
    else:
        for finding in findings:
            print(*_finding_lines(finding), sep="\n")
        print(f"\n{_conclusion(findings)}")
    return 0 if ready else 1


def _setup(project: ProjectSurvey) -> dict[str, Any]:
    """What a run would use, as far as that is known when something blocks it."""
    settings, sources, options = project.settings, project.sources, project.options
    plan = sources.plan if project.plan or sources.choice.is_awaited else None
    tracker = sources.choice.tracker.partition(":")[0] or None
    agent = options.agent
    if options.own_command:
        agent = Custom.name if options.agent_command else AcpCommand.name
    prompt, base = sources.prompt, sources.prompt
    if project.setup:
        with suppress(RalphError, OSError):  # A finding says why.
            base = base_prompt(project.setup)
            prompt = next_launch(project.require_repo(), project.setup).prompt
    source = "built-in" if project.contract else None
    if not (project.contract or options.prompt):
        source = project.own_prompt
    return {
        "directory": settings.folder or ".",
        "plan": relative_to_root(project.root, plan.path) if plan else tracker,
        "agent": agent or next(iter(project.installed_agents), None),
        "model": options.model or None,
        "prompt_source": source,
        "prompt": prompt or None,
        "sentinels": sorted(sentinels(base, options.sentinel, settings.script_sentinels)),
        "script": settings.script or None,
        "not_followed": to_builtins(project.not_followed),
    }


def blocker_lines(findings: Sequence[ProjectFinding]) -> list[str]:
    """The findings that block a run, as `doctor` prints them."""
    return [line for finding in findings if finding.blocks for line in _finding_lines(finding)]


def _with_version(finding: ProjectFinding, options: Options) -> ProjectFinding:
    if options.own_command:  # It might take `--version` for a prompt, and spend tokens.
        return finding
    try:
        version = agent_version(agent_for(options.agent).program)
    except RalphError as error:
        return replace(finding, status="warning", detail=error.cause, hint=error.hint)
    if version:
        return replace(finding, detail=f"{finding.detail}, version {version}")
    return finding


def _login_finding(trial: Trial, options: Options) -> ProjectFinding:
    failure = trial.failure
    if failure is None:
        detail = f"answered in {duration(trial.seconds)}"
        if cost := spend(trial.usage):
            detail += f", for {cost}"
        return ProjectFinding("login", "found", detail)
    if failure.kind in ("limit", "overloaded"):
        return ProjectFinding("login", "warning", failure.message, "Try again later.")
    hints = {
        "auth": login_hint(options),
        "billing": "Add credit to the account, or log in to another.",
        "budget": "Raise --max-cost.",
        "other": f"Check the network, the model's name and the login. {login_hint(options)}",
    }
    hint = hints.get(failure.kind, hints["other"])
    return ProjectFinding("login", "missing", failure.message, hint, blocks=True)


def _finding_lines(finding: ProjectFinding) -> Iterator[str]:
    mark = MARKS["blocking" if finding.blocks else finding.status]
    detail = f"{finding.detail} [{finding.origin}]" if finding.origin else finding.detail
    yield from _wrapped(detail, f"{mark.glyph} {finding.name:<10}{finding.status:<9}")
    yield from _hint_lines(finding.hint)

    by_kind = defaultdict(list)
    for problem in finding.lint:
        by_kind[problem.kind].append(problem)
    for problems in by_kind.values():
        for problem in problems[:_LINT_OF_A_KIND]:
            yield from _wrapped(problem.message, _INDENT)
        if len(problems) > _LINT_OF_A_KIND:
            yield f"{_INDENT}… and {len(problems) - _LINT_OF_A_KIND:,} more (--json lists all)."
        yield from _hint_lines(problems[0].hint)


def _conclusion(findings: Sequence[ProjectFinding]) -> str:
    if blocking := [finding.name for finding in findings if finding.blocks]:
        return f"Not ready. Fix: {', '.join(blocking)}."
    if warnings := [finding for finding in findings if finding.status == "warning"]:
        return f"Ready to run, with {plural(len(warnings), 'warning')}."
    return "Ready to run."


def _hint_lines(hint: str) -> Iterator[str]:
    if hint:
        yield from _wrapped(hint, f"{_INDENT}→ ")


def _wrapped(text: str, prefix: str) -> list[str]:
    width = _UNWRAPPED
    if os.isatty(1):
        width = max(shutil.get_terminal_size().columns, 50)
    return textwrap.wrap(
        one_line(text, 1000),
        width,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )
