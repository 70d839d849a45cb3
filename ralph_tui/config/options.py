"""Every option of a run, declared once.

A field of `Options` gives the flag, its line in --help, the key of ralph-tui.toml with its
validation, and the row in the manual.
"""

import shlex
from collections.abc import Callable, Mapping
from itertools import combinations, permutations
from typing import Annotated, Any, Literal, get_args, get_type_hints

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.base import Agent, Permissions
from ralph_tui.agents.table import AGENTS, agent_for
from ralph_tui.config import values
from ralph_tui.config.thresholds import THRESHOLDS, Threshold
from ralph_tui.config.values import ValueType, one_of
from ralph_tui.errors import UsageError
from ralph_tui.plans.tracker_names import is_tracker_name
from ralph_tui.text import compact, dollars, duration

CONTRACTS = ("orchestrator", "ticketed", "tdd")
SANDBOXES = ("bwrap", "docker", "podman")
NO_SCRIPT = "none"
OnStuck = Literal["stop", "skip"]

# What a field holds, and how its flag or key is read.
_Text = Annotated[str, values.TEXT]
_Texts = Annotated[tuple[str, ...], values.TEXTS]
_Path = Annotated[str, values.PATH]
_Switch = Annotated[bool, values.SWITCH]
_Count = Annotated[int, values.COUNT]
_Duration = Annotated[float, values.DURATION]
_AgentName = Annotated[str, one_of(*AGENTS)]
_AGENT_CHOICE = values.agent_choice(AGENTS)


class Help(Struct, frozen=True):
    """How an option is presented in --help, in a new config and in the manual."""

    text: str
    short_flag: str = ""
    metavar: str = ""  # in place of the one of its value type
    unset: str = ""  # what applies when the default is empty or zero
    page: str = ""  # of the manual, where the option is explained
    config_only: bool = False


class Options(Struct, frozen=True, kw_only=True):
    max_iterations: Annotated[_Count, Help("The iteration limit; 0 for none", "-n")] = 10
    plan: Annotated[
        _Path,
        Help(
            "The plan file or issue folder, or `github[:LABEL]` or `beads`",
            unset="found by name",
            page="plans.md",
        ),
    ] = ""
    plan_command: Annotated[
        _Text, Help("A command that prints the plan as JSON", metavar="CMD", page="trackers.md")
    ] = ""
    close_command: Annotated[
        _Text, Help("A command that closes the task {id} of that plan", metavar="CMD")
    ] = ""
    trust_all_issues: Annotated[
        _Switch, Help("Take anyone's GitHub issues and comments", page="trackers.md#github")
    ] = False
    prompt: Annotated[_Text, Help("The prompt itself, in place of a file", "-p")] = ""
    prompt_file: Annotated[
        _Path, Help("The prompt file", unset="found by name", page="#the-prompt")
    ] = ""
    contract: Annotated[
        str,
        one_of(*CONTRACTS),
        Help(
            "A built-in prompt, in place of your own",
            unset="by the plan's kind",
            page="plans.md#contracts",
        ),
    ] = ""
    script: Annotated[
        _Path,
        Help(
            "Your loop script, which is read and never run; `none` to ignore it",
            unset="found by name",
            page="scripts.md",
        ),
    ] = ""

    # The agent
    agent: Annotated[_AgentName, Help("The coding agent", unset="the first on PATH")] = ""
    model: Annotated[
        _Text, Help("The model that the agent uses", "-m", metavar="MODEL", unset="the agent's")
    ] = ""
    agent_command: Annotated[
        _Text,
        Help(
            "Any other agent; it gets the prompt on stdin",
            metavar="CMD",
            page="agents.md#any-other-command",
        ),
    ] = ""
    acp: Annotated[
        _Text,
        Help(
            "Any agent that speaks the Agent Client Protocol",
            metavar="CMD",
            page="agents.md#any-acp-agent",
        ),
    ] = ""
    agent_args: Annotated[
        _Texts,
        Help("More arguments for the agent; on the command line, after --", config_only=True),
    ] = ()
    permissions: Annotated[
        Permissions, one_of(*get_args(Permissions)), Help("What the agent may do", page="agents.md")
    ] = "edits"
    sentinel: Annotated[
        _Text, Help("The only line that claims completion", unset="the usual ones")
    ] = ""
    delay: Annotated[_Duration, Help("The wait between iterations", unset="none")] = 0
    timeout: Annotated[_Duration, Help("The longest that one agent may run", unset="none")] = 0

    # Checks and services
    check: Annotated[
        _Texts,
        Help(
            "Commands that must pass after each iteration, in order",
            metavar="CMD",
            page="alerts.md#checks",
        ),
    ] = ()
    check_timeout: Annotated[_Duration, Help("The longest that one check may run")] = 1800
    service: Annotated[
        _Texts,
        Help("Commands kept running for the whole run", metavar="CMD", page="alerts.md#services"),
    ] = ()

    # Unattended runs
    max_cost: Annotated[
        float,
        values.DOLLARS,
        Help("A budget in dollars", unset="none", page="unattended.md#budgets"),
    ] = 0
    max_tokens: Annotated[
        int, values.TOKENS, Help("A budget in tokens, such as 5M", unset="none")
    ] = 0
    max_time: Annotated[_Duration, Help("A budget of working time", unset="none")] = 0
    on_stuck: Annotated[
        OnStuck,
        one_of(*get_args(OnStuck)),
        Help(
            "Whether a stuck task stops the run or is skipped",
            page="unattended.md#skipping-a-stuck-task",
        ),
    ] = "stop"
    fallback: Annotated[
        tuple[str, ...],
        values.several(_AGENT_CHOICE),
        Help(
            "Agents that take over, in order, at a usage limit or an overload",
            page="unattended.md#falling-back",
        ),
    ] = ()
    escalate: Annotated[
        str,
        _AGENT_CHOICE,
        Help("The agent that gets a stuck task, once", page="unattended.md#escalating"),
    ] = ""
    allow_push: Annotated[
        _Switch, Help("Let the agent push to this repo's remotes", page="agents.md#no-push")
    ] = False

    # The review gate
    review: Annotated[
        int | None,
        values.PASS_MARK,
        Help(
            f"Review each task, with this pass mark; {values.DEFAULT_PASS_MARK} if none is given",
            unset="off",
            page="gate.md",
        ),
    ] = None
    review_agent: Annotated[
        _AgentName, Help("The agent that reviews", unset="the one that builds")
    ] = ""
    review_model: Annotated[_Text, Help("The model that reviews", metavar="MODEL")] = ""
    review_prompt: Annotated[
        _Path, Help("A file of instructions to the reviewer", unset="built in")
    ] = ""
    review_rounds: Annotated[int, values.POSITIVE, Help("Failed rounds before a task is stuck")] = 3
    smoke: Annotated[
        _Texts, Help("Commands that must pass before each review, in order", metavar="CMD")
    ] = ()
    pr: Annotated[
        _Switch, Help("Merge through pull requests, when CI passes", page="gate.md#pull-requests")
    ] = False
    no_merge: Annotated[_Switch, Help("Leave what passed for a person to merge")] = False

    # Lanes
    parallel: Annotated[
        _Count,
        Help("How many tasks run at once, each in its own worktree", unset="off", page="lanes.md"),
    ] = 0
    setup: Annotated[_Texts, Help("Commands that prepare a lane's worktree", metavar="CMD")] = ()

    # The sandbox
    sandbox: Annotated[
        str,
        one_of(*SANDBOXES),
        Help("Confine the agent and the checks", unset="off", page="sandbox.md"),
    ] = ""
    sandbox_image: Annotated[
        _Text, Help("The container's image", metavar="IMAGE", unset="ralph-tui-sandbox")
    ] = ""
    sandbox_write: Annotated[
        _Texts, Help("More paths that the sandbox may write", config_only=True)
    ] = ()
    sandbox_read: Annotated[
        _Texts, Help("More paths that the sandbox may only read", config_only=True)
    ] = ()
    sandbox_env: Annotated[
        _Texts, Help("More variables to pass into the sandbox; * is a wildcard", config_only=True)
    ] = ()

    # Watching the run
    pause_after: Annotated[
        _Count, Help("Pause once, after this many iterations", unset="never")
    ] = 0
    notify: Annotated[
        _Text,
        Help(
            "A command to run when the run is stuck or ends; it gets JSON on stdin",
            metavar="CMD",
            page="unattended.md#notifications",
        ),
    ] = ""
    desktop_notify: Annotated[_Switch, Help("Show desktop notifications", config_only=True)] = True
    keep_awake: Annotated[
        _Switch,
        Help(
            "Keep the machine awake while a run is at work",
            page="unattended.md#sleep",
            config_only=True,
        ),
    ] = True
    bookkeeping: Annotated[
        _Texts,
        Help(
            "More globs for files that are notes, not work; `!glob` for the opposite",
            page="alerts.md#what-counts-as-work",
            config_only=True,
        ),
    ] = ()
    alerts: Annotated[
        dict[str, Threshold],
        THRESHOLDS,
        Help(
            "The threshold or off switch of each alert", page="alerts.md#alerts", config_only=True
        ),
    ] = {}

    @property
    def hands_out_tasks(self) -> bool:
        """True under the gate and in lanes, where each task gets a branch of its own."""
        return self.review is not None or bool(self.parallel)

    @property
    def closes_on_merge(self) -> bool:
        """Whether the loop closes a tracker's tasks. It never does in one that was only found."""
        return self.hands_out_tasks and bool(self.close_command if self.plan_command else self.plan)

    @property
    def own_command(self) -> str:
        """The command of an agent that is not known by name."""
        return self.agent_command or self.acp

    @property
    def names_agent(self) -> bool:
        return bool(self.agent or self.own_command)

    @property
    def chosen_agent(self) -> Agent:
        return agent_for(self.agent, self.agent_command, self.acp)


class OptionSpec(Struct, frozen=True):
    """What is declared about one field of `Options`."""

    key: str
    type: ValueType
    help: Help

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def flags(self) -> list[str]:
        if self.help.config_only:
            return []
        return [flag for flag in (self.help.short_flag, self.flag) if flag]

    @property
    def default(self) -> str:
        """The default as a person would write it; empty for an option that is simply unset."""
        value = getattr(Options(), self.key)
        if self.type is values.SWITCH:
            return str(value).lower()
        if not value:
            return self.help.unset
        if self.type is values.DURATION:
            return f"{value / 60:g}m"
        return str(value)


OPTIONS = {
    key: OptionSpec(key, *annotation.__metadata__)
    for key, annotation in get_type_hints(Options, include_extras=True).items()
}

AGENT_KEYS = ("agent", "agent_command", "acp")
# Pairs of options that exclude each other. A flag for either one overrides both in the config.
RIVALS = (
    ("plan", "plan_command"),
    ("prompt", "prompt_file"),
    ("prompt", "contract"),
    ("prompt_file", "contract"),
    *combinations(AGENT_KEYS, 2),
)
BUDGET_KEYS = ("max_cost", "max_tokens", "max_time")
PROMPT_KEYS = ("prompt", "prompt_file", "contract")
# These are meant for one agent, and are dropped when another is chosen.
AGENT_SETTINGS = ("model", "agent_args")
_GATE_OPTIONS = (
    "review_agent",
    "review_model",
    "review_prompt",
    "review_rounds",
    "smoke",
    "pr",
    "no_merge",
)


def with_paths(settings: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """The settings, with each path in them changed."""
    return {
        key: change(value) if _is_path(key, value) else value for key, value in settings.items()
    }


def _is_path(key: str, value: object) -> bool:
    if key == "plan" and is_tracker_name(str(value)):
        return False
    return (
        OPTIONS[key].type is values.PATH and bool(value) and (key, value) != ("script", NO_SCRIPT)
    )


def find_rivals(given: Mapping[str, Any]) -> tuple[str, str] | None:
    """Two keys that are both set and exclude each other."""
    for first, second in RIVALS:
        if given.get(first) and given.get(second):
            return first, second
    return None


def with_rivals(keys: Mapping[str, Any]) -> set[str]:
    """These keys, and every key that one of them excludes."""
    return set(keys).union(*(pair for pair in RIVALS if keys.keys() & pair))


def merge(*layers: Mapping[str, Any]) -> Options:
    """Each layer wins over those before it, as flags do over the config."""
    return Options(**overlay(*layers))


def overlay(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of all the layers, but for those that a later one sets or contradicts."""
    merged: dict[str, Any] = {}
    for layer in layers:
        overridden = with_rivals({key: value for key, value in layer.items() if value != ""})
        if _picks_another_agent(merged, layer):
            overridden.update(AGENT_SETTINGS)
        merged = {key: value for key, value in merged.items() if key not in overridden} | {**layer}
    return merged


def _picks_another_agent(config: Mapping[str, Any], flags: Mapping[str, Any]) -> bool:
    if flags.keys().isdisjoint(AGENT_KEYS):
        return False
    if "agent" in config:
        return bool(config["agent"] != flags.get("agent"))
    return any(config.get(old) and flags.get(new) for old, new in permutations(AGENT_KEYS, 2))


def check_flags_apply(options: Options, flags: Mapping[str, Any]) -> None:
    """Refuses a flag of the gate or of lanes while that mode is off.

    The same key in the config is fine: it waits for a run that turns the mode on.
    """
    if "setup" in flags and not options.parallel:
        raise UsageError("--setup prepares a lane's worktree.", "Add --parallel N.")
    if "close_command" in flags and not options.plan_command:
        raise UsageError("--close-command closes a plan command's tasks.", "Add --plan-command.")
    for key in _GATE_OPTIONS:
        if key in flags and options.review is None:
            raise UsageError(f"{OPTIONS[key].flag} is part of the gate.", "Add --review.")


def reviewer_options(options: Options) -> Options:
    """The options with which the reviewing agent is started."""
    if options.review_agent:
        options = _with_agent(options, options.review_agent)
    return replace(options, model=options.review_model or options.model)


def options_for(options: Options, choice: str) -> Options:
    """The options with which the agent that is named as AGENT[:MODEL] is started."""
    agent, _, model = choice.partition(":")
    return replace(_with_agent(options, agent), model=model)


def other_agents(options: Options) -> list[Options]:
    """The options of each agent that a run may start beside its usual one."""
    choices = filter(None, (*options.fallback, options.escalate))
    others = [options_for(options, choice) for choice in choices]
    if options.review is not None and (options.review_agent or options.review_model):
        others.append(reviewer_options(options))
    return others


def _with_agent(options: Options, agent: str) -> Options:
    if agent == options.agent and not options.own_command:
        return options
    return replace(options, agent=agent, agent_command="", acp="", agent_args=(), model="")


def budget_texts(options: Options) -> list[str]:
    """Each budget that is set, as in "$5.00", "2M tokens" and "8h00m"."""
    texts = (
        dollars(options.max_cost),
        f"{compact(options.max_tokens)} tokens",
        duration(options.max_time),
    )
    return [text for key, text in zip(BUDGET_KEYS, texts, strict=True) if getattr(options, key)]


def value_text(key: str, value: Any) -> str:
    """A value as a person would type it. A list has a line for each item."""
    if isinstance(value, tuple):
        return "\n".join(value)
    if OPTIONS[key].type is values.DURATION:
        return duration(value)
    return f"{value:g}" if isinstance(value, float) else str(value)


def as_command_line(flags: Mapping[str, Any]) -> str:
    """Flags as a person would type them."""
    words: list[str] = []
    for key, value in flags.items():
        spec = OPTIONS[key]
        if spec.type is values.SWITCH:
            words += spec.flags[:1] if value else []
            continue
        for item in value if isinstance(value, tuple) and spec.flags else [value]:
            if spec.flags and item not in ("", None):
                words += [spec.flags[0], value_text(key, item)]
    if agent_args := flags.get("agent_args"):
        words += ["--", *agent_args]
    return shlex.join(words)
