"""Chooses among a folder's scripts and runner configs, and reads the one that is its loop."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.scripts.find import (
    AGENT_NAME,
    find_runner_configs,
    find_scripts,
    is_named_for_ralph,
    name_rank,
)
from ralph_tui.scripts.model import NotFollowed, OwnLoop, TooComplex, Unreadable
from ralph_tui.scripts.repo_files import is_inside, read_script_text
from ralph_tui.text import listed

_MOST_SCRIPTS_READ = 6
_RUNNERS_OWN_SCRIPT = re.compile(r"ralphy\.sh|ralph_\w+\.sh")


def find_own_loop(root: Path, directory: Path) -> OwnLoop | None:
    configs = [path for path in find_runner_configs(directory) if is_inside(root, path)]
    scripts = [path for path in find_scripts(directory) if is_inside(root, path)]
    if configs:
        scripts = [path for path in scripts if not _RUNNERS_OWN_SCRIPT.fullmatch(path.name)]
    loops: dict[Path, OwnLoop] = {}
    for script in scripts[:_MOST_SCRIPTS_READ]:
        is_settled = any(
            loop.agent and loop.repeats and name_rank(path) < name_rank(script)
            for path, loop in loops.items()
        )
        if not is_settled and (loop := _read_if_a_loop(root, script, directory)):
            loops[script] = loop
    loops |= {config: read_own_loop(root, config, directory) for config in configs}

    def rank(path: Path) -> tuple[bool, ...]:
        loop = loops[path]
        has_another_job, *by_name = name_rank(path)
        return has_another_job, not loop.agent, not loop.repeats, *by_name, not loop.prompt

    if not loops:
        return None
    best, *others = sorted(loops, key=rank)
    rivals = [loops[path] for path in others if path in configs or rank(path)[:4] == rank(best)[:4]]
    return _with_rivals(loops[best], rivals)


def read_own_loop(root: Path, script: Path, directory: Path, agent: str = "") -> OwnLoop:
    """If the script can start several agents, `agent` is chosen in place of its default."""
    name, text = os.path.relpath(script, root), ""
    try:
        text = read_script_text(script)
        if script.name == ".ralphrc" or script.suffix in (".yaml", ".toml"):
            from ralph_tui.scripts.runner_configs import read_runner_config

            return read_runner_config(root, script, text)
        from ralph_tui.scripts.shell_script import read_shell_script  # It loads the grammar.

        return read_shell_script(root, script, text, directory, agent)
    except Unreadable as problem:
        return OwnLoop.unreadable(name, str(problem), text)
    except RecursionError:
        return OwnLoop.unreadable(name, str(TooComplex()), text)


def _read_if_a_loop(root: Path, script: Path, directory: Path) -> OwnLoop | None:
    """Many a `loop.sh` or `agent.sh` has nothing to do with a coding agent."""
    is_named_as_one = is_named_for_ralph(script) or script.stem.casefold() in ("loop", "once")
    with suppress(Unreadable):  # It is reported below, if its name makes that worth saying.
        text = read_script_text(script)
        has_prompt = is_named_as_one and re.search(r"(?i)prompt|ralph|claude", text)
        if not (is_named_for_ralph(script) or has_prompt or AGENT_NAME.search(text)):
            return None
    loop = read_own_loop(root, script, directory)
    if is_named_as_one:
        return loop
    has_another_job = name_rank(script)[0]
    is_one_turn_of_ralph = "ralph" in loop.script.casefold() and not has_another_job
    return loop if loop.agent and (loop.repeats or is_one_turn_of_ralph) else None


def _with_rivals(loop: OwnLoop, rivals: list[OwnLoop]) -> OwnLoop:
    """Says in which facts the other scripts differ, which could as well be the user's loop."""
    differing: dict[str, list[str]] = {}
    for rival in rivals:
        for fact in ("agent", "model", "prompt"):
            if getattr(rival, fact) != getattr(loop, fact):
                differing.setdefault(fact, []).append(rival.script)
    names = list(dict.fromkeys(name for scripts in differing.values() for name in scripts))
    why = f"{loop.script} is followed, not {listed(names, 2)}. --script chooses."
    notes = (NotFollowed(fact, why) for fact in differing)
    return replace(loop, not_followed=(*loop.not_followed, *notes))
