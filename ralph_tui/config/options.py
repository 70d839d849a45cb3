"""Every option, once: the table below makes both the flags and the keys of ralph-tui.toml."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.base import Permissions
from ralph_tui.config import values
from ralph_tui.config.thresholds import Threshold, read_thresholds
from ralph_tui.config.values import Reader
from ralph_tui.errors import UsageError

CONTRACTS = ("orchestrator", "ticketed", "tdd")
SANDBOXES = ("bwrap", "docker", "podman")


class Options(Struct, frozen=True, kw_only=True):
    max_iterations: int = 10
    plan: str = ""
    prompt: str = ""
    prompt_file: str = ""
    contract: str = ""
    agent: str = ""
    model: str = ""
    agent_command: str = ""
    agent_args: tuple[str, ...] = ()
    permissions: Permissions = "edits"
    sentinel: str = ""
    delay: float = 0
    timeout: float = 0
    check: tuple[str, ...] = ()
    check_timeout: float = 1800
    service: tuple[str, ...] = ()
    max_cost: float = 0
    max_tokens: int = 0
    max_time: float = 0
    on_stuck: Literal["stop", "skip"] = "stop"
    allow_push: bool = False
    review: int | None = None
    review_agent: str = ""
    review_model: str = ""
    review_prompt: str = ""
    review_rounds: int = 3
    smoke: tuple[str, ...] = ()
    pr: bool = False
    no_merge: bool = False
    parallel: int = 0
    setup: tuple[str, ...] = ()
    sandbox: str = ""
    sandbox_image: str = ""
    sandbox_write: tuple[str, ...] = ()
    sandbox_read: tuple[str, ...] = ()
    sandbox_env: tuple[str, ...] = ()
    pause_after: int = 0
    notify: str = ""
    desktop_notify: bool = True
    bookkeeping: tuple[str, ...] = ()
    alerts: dict[str, Threshold] = {}


class Option(Struct, frozen=True):
    key: str
    read: Reader
    metavar: str  # empty for a switch
    help: str
    short: str = ""
    has_flag: bool = True
    bare: bool = False  # its number may be left out

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")


def _agent_name(value: object) -> str:
    from ralph_tui.agents.table import AGENTS

    return values.one_of(*AGENTS)(value)


OPTIONS = (
    Option("max_iterations", values.count, "N", "stop after N iterations (10; 0: no limit)", "-n"),
    Option("plan", values.text, "PATH", "the plan file or issue folder (found by name)"),
    Option("prompt", values.text, "TEXT", "the prompt itself, in place of a file", "-p"),
    Option("prompt_file", values.text, "PATH", "the prompt file (found by name)"),
    Option("contract", values.one_of(*CONTRACTS), "NAME", "orchestrator, ticketed or tdd prompt"),
    Option("agent", _agent_name, "NAME", "claude, opencode, codex or gemini (first on PATH)"),
    Option("model", values.text, "MODEL", "the model that the agent uses", "-m"),
    Option("agent_command", values.text, "CMD", "any other agent; gets the prompt on stdin"),
    Option("agent_args", values.texts, "WORD", "more words for the agent", has_flag=False),
    Option("permissions", values.one_of("edits", "all"), "edits|all", "what the agent may do"),
    Option("sentinel", values.text, "TEXT", "the line by which the agent claims completion"),
    Option("delay", values.seconds, "SECONDS", "wait between iterations (0)"),
    Option("timeout", values.seconds, "DURATION", "end an iteration after 90s, 45m, 8h (none)"),
    Option("check", values.texts, "CMD", "must pass after each iteration; repeatable, in order"),
    Option("check_timeout", values.seconds, "DURATION", "fail a check after this long (30m)"),
    Option("service", values.texts, "CMD", "keep a server up for the whole run; repeatable"),
    Option("max_cost", values.dollars, "USD", "end the run at this cost"),
    Option("max_tokens", values.amount, "N", "end the run at this many tokens, such as 5M"),
    Option("max_time", values.seconds, "DURATION", "end the run after this much working time"),
    Option("on_stuck", values.one_of("stop", "skip"), "stop|skip", "skip: set the task aside"),
    Option("allow_push", values.switch, "", "let the agent push to this repo's remotes"),
    Option("review", values.pass_mark, "SCORE", "gate each task on a review (bare: 75)", bare=True),
    Option("review_agent", _agent_name, "NAME", "the agent that reviews (the builder)"),
    Option("review_model", values.text, "MODEL", "the model that reviews"),
    Option("review_prompt", values.text, "PATH", "your own instructions to the reviewer"),
    Option("review_rounds", values.positive, "N", "failed rounds before a task is stuck (3)"),
    Option("smoke", values.texts, "CMD", "must pass before each review; repeatable, in order"),
    Option("pr", values.switch, "", "merge through pull requests, on green CI"),
    Option("no_merge", values.switch, "", "leave what passed for a person to merge"),
    Option("parallel", values.count, "N", "run up to N tasks at once, each in its own worktree"),
    Option("setup", values.texts, "CMD", "prepare each lane's new worktree; repeatable"),
    Option("sandbox", values.one_of(*SANDBOXES), "KIND", "confine in bwrap, docker or podman"),
    Option("sandbox_image", values.text, "IMAGE", "the container's image (ralph-tui-sandbox)"),
    Option("sandbox_write", values.texts, "PATH", "more writable paths", has_flag=False),
    Option("sandbox_read", values.texts, "PATH", "more read-only paths", has_flag=False),
    Option("sandbox_env", values.texts, "NAME", "more variables that pass", has_flag=False),
    Option("pause_after", values.count, "N", "pause once, after the first N iterations"),
    Option("notify", values.text, "CMD", "run when it is stuck or ends; gets JSON on stdin"),
    Option("desktop_notify", values.switch, "", "show desktop notifications", has_flag=False),
    Option("bookkeeping", values.texts, "GLOB", "more files that are notes", has_flag=False),
    Option("alerts", read_thresholds, "TABLE", "thresholds and off switches", has_flag=False),
)

# Giving one of a pair as a flag overrides the other in the config.
RIVALS = (
    ("prompt", "prompt_file"),
    ("prompt", "contract"),
    ("prompt_file", "contract"),
    ("agent", "agent_command"),
)


def merge(config: Mapping[str, Any], flags: Mapping[str, Any]) -> Options:
    overridden = {key for pair in RIVALS if any(key in flags for key in pair) for key in pair}
    is_other = config.get("agent") not in (None, flags.get("agent"))
    if "agent" in overridden and (is_other or (config.get("agent_command") and flags.get("agent"))):
        overridden |= {"model", "agent_args"}  # They were meant for the config's agent.
    kept = {key: value for key, value in config.items() if key not in overridden}
    return Options(**{**kept, **flags})


_NEED_THE_GATE = (
    "review_agent",
    "review_model",
    "review_prompt",
    "review_rounds",
    "smoke",
    "pr",
    "no_merge",
)


def refuse_idle_flags(options: Options, flags: Mapping[str, Any]) -> None:
    """In the config they wait for `--review`; as flags without it they would mislead."""
    if "setup" in flags and not options.parallel:
        raise UsageError("--setup prepares a lane's worktree.", "Add --parallel N.")
    for key in _NEED_THE_GATE if options.review is None else ():
        if key in flags:
            raise UsageError(f"--{key.replace('_', '-')} is part of the gate.", "Add --review.")


def reviewer_options(options: Options) -> Options:
    if options.review_agent and (options.agent_command or options.review_agent != options.agent):
        options = replace(
            options, agent=options.review_agent, agent_command="", agent_args=(), model=""
        )
    return replace(options, model=options.review_model or options.model)
