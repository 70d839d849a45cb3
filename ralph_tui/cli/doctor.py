"""`doctor`: could a run start here, and if not, what would fix it."""

import json
import os
import shutil
import textwrap
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from ralph_tui.agents.base import Agent
from ralph_tui.agents.table import agent_for
from ralph_tui.config.load import read_config
from ralph_tui.config.options import merge
from ralph_tui.engine.trial import Trial, agent_version, try_agent
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.journal.lock import AlreadyRunning, is_locked
from ralph_tui.journal.store import Store
from ralph_tui.project.discover import with_agent
from ralph_tui.project.preflight import Item, examine
from ralph_tui.text import duration, one_line, plural, spend

_FINDINGS_OF_A_KIND = 5
_INDENT = " " * 21


def doctor(arguments: Namespace) -> int:
    items, root = examine(arguments.directory, arguments.flags), arguments.directory
    with suppress(RalphError, OSError):  # The git item says why.
        repo = Repo.open(root)
        root = repo.root
        if is_locked(Store(repo.state_dir)):
            live = AlreadyRunning()
            items.append(Item("run", "warning", live.cause, live.hint, blocks=True))
    items = [shown for item in items for shown in _probed(item, root, arguments)]
    ready = not any(item.blocks for item in items)
    if arguments.json:
        print(json.dumps({"ready": ready, "items": to_builtins(items)}))
    else:
        print(*item_lines(items), "", _conclusion(items), sep="\n")
    return 0 if ready else 1


def item_lines(items: Sequence[Item]) -> Iterator[str]:
    for item in items:
        mark = "✗" if item.blocks else {"found": "✓", "warning": "!", "missing": "-"}[item.status]
        yield from _wrapped(item.detail, f"{mark} {item.name:<10}{item.status:<9}")
        yield from _mend(item.hint)
        for kind, count in Counter(finding.kind for finding in item.findings).items():
            findings = [finding for finding in item.findings if finding.kind == kind]
            for finding in findings[:_FINDINGS_OF_A_KIND]:
                yield from _wrapped(finding.message, _INDENT)
            if count > _FINDINGS_OF_A_KIND:
                yield f"{_INDENT}… and {count - _FINDINGS_OF_A_KIND:,} more (--json lists all)."
            yield from _mend(findings[0].hint)


def _probed(item: Item, root: Path, arguments: Namespace) -> Iterator[Item]:
    """Adds what only starting the agent can tell."""
    if item.name != "agent" or item.blocks:
        yield item
        return
    options = with_agent(merge(read_config(root), arguments.flags), root)
    agent = agent_for(options.agent, options.agent_command)
    try:
        # A custom command might take `--version` for a prompt, and spend.
        version = "" if options.agent_command else agent_version(agent.program)
    except RalphError as error:
        yield replace(item, status="warning", detail=error.cause, hint=error.hint)
    else:
        yield replace(item, detail=f"{item.detail}, version {version}") if version else item
    if getattr(arguments, "try"):
        yield _login(try_agent(options, root), agent)


def _login(trial: Trial, agent: Agent) -> Item:
    if not (failure := trial.failure):
        cost = spend(trial.usage.cost_usd, trial.usage.tokens)
        answered = f"answered in {duration(trial.seconds)}"
        return Item("login", "found", f"{answered}, for {cost}" if cost else answered)
    if failure.kind in ("limit", "overloaded"):
        return Item("login", "warning", failure.message, "Try again later.")
    hint = {
        "auth": agent.login_hint,
        "billing": "Add credit to the account, or log in to another.",
        "budget": "Raise --max-cost.",
    }.get(failure.kind, f"Check the network, the model's name and the login. {agent.login_hint}")
    return Item("login", "missing", failure.message, hint, blocks=True)


def _conclusion(items: Sequence[Item]) -> str:
    if blocking := [item.name for item in items if item.blocks]:
        return f"Not ready. Fix: {', '.join(blocking)}."
    warnings = sum(item.status == "warning" for item in items)
    return f"Ready to run, with {plural(warnings, 'warning')}." if warnings else "Ready to run."


def _mend(hint: str) -> list[str]:
    return _wrapped(hint, f"{_INDENT}→ ") if hint else []


def _wrapped(text: str, lead: str) -> list[str]:
    width = max(shutil.get_terminal_size().columns, 50) if os.isatty(1) else 10_000
    return textwrap.wrap(
        one_line(text, 1000),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
