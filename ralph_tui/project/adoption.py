"""What a run takes from the user's own loop, and what it only offers.

A script gives the agent, the model, the prompt, the plan and the sentinel. It never widens
permissions, raises a limit, allows a push or adds a command to run.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph_tui.agents.table import AGENTS, installed_agents
from ralph_tui.config.options import AGENT_KEYS, NO_SCRIPT, PROMPT_KEYS, Options
from ralph_tui.config.sandbox import uses_image
from ralph_tui.config.setup import from_root
from ralph_tui.errors import UsageError
from ralph_tui.scripts.choose import find_own_loop, read_own_loop
from ralph_tui.scripts.model import NotFollowed, OwnLoop
from ralph_tui.text import listed, one_line, plural

_ASKS_TO_PUSH = re.compile(r"(?i)\bgit push\b|\band push\b|\bpush (?:to|your|the)\b")
_FORBIDS_PUSH = re.compile(r"(?i)\b(?:never|not|don't|no)\b[^.\n]{0,30}\bpush")
# The options that settle a fact, so that what the script says of it no longer matters.
_SETTLED_BY = {
    "agent": AGENT_KEYS,
    "model": ("model", "agent_command", "acp"),
    "prompt": PROMPT_KEYS,
    "plan": ("plan", "plan_command"),
    "sentinel": ("sentinel",),
}


def own_loop(root: Path, directory: Path, options: Options, given: Options) -> OwnLoop | None:
    """The loop to follow, as it would run the agent that this run will use.

    `given` has only what wins over a script, and `options` also the user's defaults.
    """
    if options.script == NO_SCRIPT:
        return None
    if not given.script:
        loop = find_own_loop(root, directory)
    elif os.path.exists(script := from_root(directory, given.script)):
        loop = read_own_loop(root, script, directory)
    else:
        raise UsageError(f"There is no script {script}.", "Check the path, or pass --script none.")
    if loop is None or not loop.agent:
        return loop
    if given.agent:
        return _for_first_of([given.agent], loop, root, directory) or loop
    if given.own_command and not loop.lacks_prompt_file:
        return loop

    usable = list(AGENTS if uses_image(options) or given.own_command else installed_agents())
    usable.sort(key=lambda name: name != options.agent)
    if loop.agent in usable and not loop.lacks_prompt_file:
        return loop
    others = [name for name in usable if name != loop.agent]
    switched = _for_first_of(others, loop, root, directory)
    if switched is None and loop.agent in usable:
        return loop
    return _told_of_other_agent(loop, switched, next(iter(usable), ""))


def _for_first_of(agents: list[str], loop: OwnLoop, root: Path, directory: Path) -> OwnLoop | None:
    """The loop as it runs the first of these agents that its script has a way to start."""
    for agent in agents if loop.can_switch_agent else ():
        if agent == loop.agent:
            return loop
        other = read_own_loop(root, root / loop.script, directory, agent)
        if other.agent == agent and not other.lacks_prompt_file:
            return replace(other, model="" if other.model == loop.model else other.model)
    return None


def _told_of_other_agent(loop: OwnLoop, switched: OwnLoop | None, fallback: str) -> OwnLoop:
    if loop.lacks_prompt_file and switched:
        trouble = "whose prompt file is missing"
    elif loop.agent in AGENTS:
        trouble = "which is not on PATH"
    else:
        trouble = "which needs --acp or --agent-command"
    used = switched or replace(loop, agent="", model="", agent_args=())
    why = f"{loop.script} runs {loop.agent}, {trouble}."
    if agent := used.agent or fallback:
        why += f" {agent} is used in its place."
    changed = [fact for fact in ("model", "prompt") if getattr(used, fact) != getattr(loop, fact)]
    told = [NotFollowed(fact, why) for fact in ("agent", *changed)]
    return replace(used, not_followed=(*told, *used.not_followed))


def adopted_options(loop: OwnLoop | None) -> dict[str, Any]:
    """The options that a loop sets. Its prompt and plan are taken where those are looked for."""
    if loop is None or loop.agent not in AGENTS:
        return {}
    return {"agent": loop.agent} | ({"model": loop.model} if loop.model else {})


def is_settled(entry: NotFollowed, given: Mapping[str, Any]) -> bool:
    return any(given.get(key) for key in _SETTLED_BY.get(entry.what, ()))


def offers(
    loop: OwnLoop, options: Options, given: Mapping[str, Any], prompt: str, folder: str
) -> Iterator[NotFollowed]:
    """What else the loop does, each with the option that would do it here. The gravest is first."""
    for what, text in _offers(loop, options, given, prompt, folder):
        yield NotFollowed(what, f"{loop.script} {text}")


def _offers(
    loop: OwnLoop, options: Options, given: Mapping[str, Any], prompt: str, folder: str
) -> Iterator[tuple[str, str]]:
    if loop.confined_by and not options.sandbox:
        confines = f"confines its agent with {loop.confined_by}"
        yield "sandbox", f"{confines}, and this run is NOT confined. --sandbox confines it."
    if loop.directory not in (None, folder or "."):
        yield "directory", f"runs its agent in {loop.directory}, and this run in {folder or '.'}."
    if loop.allows_anything and "permissions" not in given and options.permissions != "all":
        yield "permissions", "skips permission checks. --permissions all does too."
    asks_to_push = _ASKS_TO_PUSH.search(prompt) and not _FORBIDS_PUSH.search(prompt)
    if asks_to_push and not options.allow_push:
        yield "push", "has the agent push, which is blocked. --allow-push allows it."
    elif loop.pushes and not options.allow_push:
        yield "push", "pushes, and this run does not. --allow-push lets the agent push."
    if loop.limit not in (None, options.max_iterations) and "max_iterations" not in given:
        bound = f"stops after {plural(loop.limit, 'iteration')}" if loop.limit else "has no limit"
        yield "limit", f"{bound}. -n {loop.limit} does the same."
    if loop.timeout and not options.timeout:
        yield "timeout", f"ends a slow agent. --timeout {loop.timeout} does too."
    if loop.checks and not options.check:
        flags = [f"--check {shlex.quote(one_line(check, 80))}" for check in loop.checks]
        yield "checks", f"has checks, which are not run. Pass {listed(flags, 3)}."
    if loop.other_commands:
        commands = [f"`{command}`" for command in loop.other_commands]
        yield "commands", f"also runs {listed(commands, 3)}, and this run does not."
    if loop.agent_args and options.agent == loop.agent and not options.agent_args:
        flags = [f"`{one_line(flag, 40)}`" for flag in loop.agent_args]
        yield "flags", f"gives {loop.agent} {listed(flags, 3)}. To do so, put that after `--`."
