"""Reads the config of another Ralph runner, where it has the same facts as a script."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.scripts.find import AGENT_PROGRAMS
from ralph_tui.scripts.model import Included, NotFollowed, OwnLoop, Unreadable
from ralph_tui.scripts.repo_files import RepoFiles, matching_files, read_script_text
from ralph_tui.scripts.trackers import TRACKER_NAMES


def read_runner_config(root: Path, config: Path, text: str) -> OwnLoop:
    """Raises Unreadable."""
    reader = {".yaml": _read_ralphy, ".toml": _read_peer}.get(config.suffix, _read_ralphrc)
    return reader(root, config, text)


def _existing(root: Path, folder: Path, *names: str) -> tuple[str, ...]:
    paths = (os.path.relpath(folder / name, root) for name in names if name)
    return tuple(path for path in paths if matching_files(root, path))


def _tracker(name: str) -> str:
    return next((tracker for tracker in TRACKER_NAMES if name.startswith(tracker)), "")


def _read_ralphrc(root: Path, config: Path, text: str) -> OwnLoop:
    """The config of frankbria/ralph-claude-code, which is a list of shell variables."""
    from ralph_tui.scripts.interpreter import Interpreter
    from ralph_tui.scripts.syntax import parse

    shell = Interpreter(root, config, config.parent)
    shell.walk(parse(text))
    setting = shell.value_of
    prompts = _existing(
        root, config.parent, setting("PROMPT_FILE"), ".ralph/PROMPT.md", "PROMPT.md"
    )
    tools, minutes = setting("ALLOWED_TOOLS"), setting("CLAUDE_TIMEOUT_MINUTES")
    name = os.path.relpath(config, root)
    not_followed = []
    if calls := setting("MAX_CALLS_PER_HOUR"):
        why = f"{name} allows {calls} calls an hour. --delay or --max-cost can slow or end a run."
        not_followed.append(NotFollowed("limit", why))
    return OwnLoop(
        script=name,
        agent=AGENT_PROGRAMS.get(os.path.basename(setting("CLAUDE_CODE_CMD")), "claude"),
        model=setting("CLAUDE_MODEL"),
        prompt=tuple(map(Included, prompts[:1])),
        prompt_file="".join(prompts[:1]),
        sentinels=("EXIT_SIGNAL: true",),
        named_files=_existing(root, config.parent, ".ralph/fix_plan.md", ".ralph/@fix_plan.md"),
        timeout=f"{minutes}m" if minutes.isdecimal() else "",
        agent_args=(f"--allowedTools {tools}",) if tools else (),
        not_followed=tuple(not_followed),
    )


class _RalphyConfig(Struct):
    commands: dict[str, str | None] | None = None
    rules: list[Any] | None = None
    boundaries: dict[str, list[Any] | None] | None = None


def _read_ralphy(root: Path, config: Path, text: str) -> OwnLoop:
    """The config of michaelshimeles/ralphy, which takes its plan and agent from flags."""
    settings = _decoded(msgspec.yaml.decode, text, _RalphyConfig)
    name = os.path.relpath(config, root)
    not_followed = [NotFollowed("agent", f"{name} names no agent. Choose one with --agent.")]
    if settings.rules or any((settings.boundaries or {}).values()):
        why = f"The rules and boundaries in {name} are not sent. Put them in a PROMPT.md."
        not_followed.append(NotFollowed("prompt", why))
    checks = tuple(filter(None, (settings.commands or {}).values()))
    return OwnLoop(script=name, checks=checks, not_followed=tuple(not_followed))


class _Plugin(Struct):
    name: str = ""
    plugin: str = ""
    default: bool = False
    options: dict[str, Any] = {}


class _PeerConfig(Struct, rename="camel"):
    agent: str = ""
    default_agent: str = ""
    agents: list[_Plugin] = []
    agent_options: dict[str, Any] = {}
    model: str = ""
    tracker: str = ""
    default_tracker: str = ""
    trackers: list[_Plugin] = []
    tracker_options: dict[str, Any] = {}
    max_iterations: int | None = None
    sandbox: dict[str, Any] = {}
    template: str = msgspec.field(default="", name="prompt_template")


def _read_peer(root: Path, config: Path, text: str) -> OwnLoop:
    """The config of subsy/ralph-tui, the npm package that has our name."""
    settings = _decoded(msgspec.toml.decode, text, _PeerConfig)
    name = os.path.relpath(config, root)
    agent = _chosen(settings.agents, settings.agent or settings.default_agent)
    tracker = _chosen(settings.trackers, settings.tracker or settings.default_tracker)
    model = settings.model or (agent.options | settings.agent_options).get("model", "")
    plan = (tracker.options | settings.tracker_options).get("path") or _last_prd(root, config)
    not_followed = []
    if settings.template:
        why = f"{name} fills in {settings.template} for each task, so that prompt is not used."
        not_followed.append(NotFollowed("prompt", why))
    return OwnLoop(
        script=name,
        agent=agent.plugin,
        model=str(model),
        searched_files=_existing(root, config.parent.parent, str(plan)),
        tracker=_tracker(tracker.plugin),
        limit=settings.max_iterations,
        confined_by="its own sandbox" if settings.sandbox.get("enabled") else "",
        not_followed=tuple(not_followed),
    )


class _PeerSession(Struct, rename="camel"):
    prd_path: str = ""


def _last_prd(root: Path, config: Path) -> str:
    """The plan is usually given by a flag, which its record of the last session keeps."""
    for name in _existing(root, config.parent, "session-meta.json"):
        with suppress(Unreadable):
            session = _decoded(msgspec.json.decode, read_script_text(root / name), _PeerSession)
            path = RepoFiles(root, config).locate(session.prd_path, config.parent.parent)
            return str(root / path) if path else ""
    return ""


def _chosen(plugins: list[_Plugin], name: str) -> _Plugin:
    for plugin in sorted(plugins, key=lambda plugin: not plugin.default):
        if name in ("", plugin.name, plugin.plugin):
            return replace(plugin, plugin=plugin.plugin or plugin.name)
    return _Plugin(plugin=name)


def _decoded(decode: Callable[..., Any], text: str, kind: type[Any]) -> Any:
    try:
        return msgspec.convert(decode(text) or {}, kind)
    except (msgspec.MsgspecError, RecursionError, ValueError):
        raise Unreadable("is not a valid config") from None
