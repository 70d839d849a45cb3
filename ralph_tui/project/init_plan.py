"""What `init` offers, given what a folder has and what the user has answered. It writes nothing."""

import os
from typing import Any, Literal

from msgspec import Struct

from ralph_tui.agents.base import Agent
from ralph_tui.agents.table import AGENTS, agent_for
from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.options import Options, merge
from ralph_tui.config.save import sort_out
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import PlanKind
from ralph_tui.project.discover import with_agent
from ralph_tui.project.planning import kind_for
from ralph_tui.project.signs import sign_file
from ralph_tui.project.survey import Site, can_run, occupant
from ralph_tui.text import plural

PROMPT_NAME = "PROMPT.md"


class Step(Struct, frozen=True):
    name: str
    state: Literal["found", "offer", "lacking"]  # lacking: `init` has nothing to offer
    detail: str


class Offers(Struct, frozen=True):
    """The site, and the answers so far. Every offer stands until it is declined."""

    site: Site
    goal: str = ""
    agent_name: str = ""  # picked from the installed ones
    author: tuple[str, str] = ("", "")  # a name and an email address
    declined: frozenset[str] = frozenset()

    def steps(self) -> list[Step]:
        return [step(self) for step in _STEPS.values()]

    def step(self, name: str) -> Step:
        return _STEPS[name](self)

    def takes(self, name: str) -> bool:
        return name not in self.declined and self.step(name).state == "offer"

    @property
    def agent_is_open(self) -> bool:
        given = merge(self.site.config, self.site.flags)
        return not (given.agent or given.agent_command)

    @property
    def flags(self) -> dict[str, Any]:
        """What the user gave, and what was chosen here."""
        site, chosen = self.site, dict[str, Any]()
        if self.agent_is_open and site.agents:
            chosen["agent"] = self.agent_name or site.agents[0]
        if self.takes("checks"):
            chosen["check"] = _usable_checks(site)
        return chosen | site.flags

    @property
    def saved(self) -> dict[str, Any]:
        """What a bare `run` needs of the config."""
        saved = self.flags | ({"plan": self.site.plan_name} if self.takes("plan") else {})
        if self.takes("prompt") or self.site.prompt:  # The key would hide the prompt file.
            saved.pop("contract", None)
        return saved

    @property
    def options(self) -> Options:
        return merge(self.site.config, self.flags)

    @property
    def agent(self) -> Agent | None:
        options = self.options
        is_named = options.agent or options.agent_command
        return agent_for(options.agent, options.agent_command) if is_named else None

    @property
    def contract(self) -> str:
        return self.options.contract or FORMATS[self.plan_kind].contract

    @property
    def plan_kind(self) -> PlanKind:
        site = self.site
        return site.plan.kind if site.plan else kind_for(site.root / site.plan_name)

    @property
    def notes_name(self) -> str:
        return sign_file(self.site.root, self.agent).name

    @property
    def can_plan(self) -> bool:
        has_source = bool(self.goal.strip()) or self.site.has_specs
        return has_source and self.step("agent").state == "found"

    @property
    def commits_plan(self) -> bool:
        return self.takes("commit") and self.site.plan is None

    @property
    def spends(self) -> bool:
        return self.takes("plan") and self.can_plan


def _repo(offers: Offers) -> Step:
    if offers.site.repo:
        return Step("repo", "found", str(offers.site.root))
    return Step("repo", "offer", "Start a git repository here")


def _identity(offers: Offers) -> Step:
    if offers.site.identity:
        return Step("identity", "found", offers.site.identity)
    return Step("identity", "offer", "Set a name and email for commits, in this repo only")


def _agent(offers: Offers) -> Step:
    try:
        options = with_agent(offers.options, offers.site.root)
    except UsageError:
        raise
    except RalphError as error:
        none = f"none is on PATH: install one of {', '.join(AGENTS)}"
        return Step("agent", "lacking", error.cause if offers.agent else none)
    return Step("agent", "found", options.agent_command or options.agent)


def _checks(offers: Offers) -> Step:
    site = offers.site
    if "check" in site.config | site.flags:
        return Step("checks", "found", ", ".join((site.config | site.flags)["check"]) or "none")
    if usable := _usable_checks(site):
        return Step("checks", "offer", f"Run `{'`, `'.join(usable)}` after each iteration")
    if site.suggested_checks:
        return Step("checks", "lacking", f"`{site.suggested_checks[0]}` fits, but is not on PATH")
    return Step("checks", "lacking", "no tests found; set `check` once there are some")


def _usable_checks(site: Site) -> tuple[str, ...]:
    """A run refuses a check whose program is missing."""
    return tuple(check for check in site.suggested_checks if can_run(site.root, check))


def _prompt(offers: Offers) -> Step:
    if offers.site.prompt:
        return Step("prompt", "found", offers.site.prompt)
    if built_in := offers.site.config.get("contract"):
        return Step("prompt", "found", f"built-in {built_in} contract")
    if taken := occupant(offers.site.root, PROMPT_NAME):
        return Step("prompt", "lacking", f"{taken.name} is no file: the built-in prompt is used")
    return Step("prompt", "offer", f"Write {PROMPT_NAME}: the {offers.contract} contract, to edit")


def _notes(offers: Offers) -> Step:
    if taken := occupant(offers.site.root, offers.notes_name):
        return Step("notes", "found", taken.name)
    return Step("notes", "offer", f"Write a short {offers.notes_name} for the build commands")


def _config(offers: Offers) -> Step:
    taken = occupant(offers.site.root, CONFIG_NAME)
    if taken is None:
        return Step("config", "offer", f"Save these choices in a commented {CONFIG_NAME}")
    new = ", ".join(sort_out(offers.site.config, offers.saved)[0])
    if not new:
        return Step("config", "found", taken.name)
    if taken.is_symlink() or not os.access(taken, os.W_OK):
        return Step("config", "lacking", f"{taken.name} is a link or read-only: add {new} by hand")
    return Step("config", "offer", f"Add {new} to {taken.name}")


def _plan(offers: Offers) -> Step:
    site, name = offers.site, offers.site.plan_name
    if site.plan and site.has_tasks:
        counts = f"{plural(len(site.plan.open_tasks), 'open task')}, {site.plan.done_count} done"
        return Step("plan", "found", f"{name}: {counts}")
    if site.plan is None and occupant(site.root, name):
        return Step("plan", "lacking", f"{name} is taken: name another with --plan")
    if offers.can_plan and (agent := offers.agent):
        source = "the goal" if offers.goal.strip() else "specs/"
        who = "your agent" if offers.options.agent_command else agent.name
        return Step("plan", "offer", f"Have {who} write {name} from {source} (spends tokens)")
    if site.plan:
        return Step("plan", "lacking", f"{name} has no tasks yet")
    if site.prompt and not (offers.goal.strip() or offers.options.plan):
        return Step("plan", "lacking", "none: your prompt runs until the sentinel")
    return Step("plan", "offer", f"Write a starter {name}, with no tasks yet")


def _commit(offers: Offers) -> Step:
    has_config = occupant(offers.site.root, CONFIG_NAME)
    files = ("prompt", "notes", "plan", *(() if has_config else ("config",)))
    if not any(map(offers.takes, files)):
        return Step("commit", "found", "no new file to commit")
    if not offers.site.identity and not offers.takes("identity"):
        return Step("commit", "lacking", "git has no identity, so the new files stay uncommitted")
    return Step("commit", "offer", "Commit these new files, and none of yours")


_STEPS = {
    step.__name__.lstrip("_"): step
    for step in (_repo, _identity, _agent, _checks, _prompt, _notes, _plan, _config, _commit)
}
STEP_NAMES = tuple(_STEPS)
