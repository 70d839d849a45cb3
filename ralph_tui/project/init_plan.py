"""Plans the steps of `init` from a survey and the answers, and carries out those chosen."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from ralph_tui.agents.base import Agent
from ralph_tui.agents.table import AGENTS
from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.options import Options
from ralph_tui.config.save import add_keys, config_text, describe_conflicts, unsaved_keys
from ralph_tui.config.setup import existing_path, from_root, is_runnable, relative_to_root
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.commits import commit_new
from ralph_tui.git.config import set_identity
from ralph_tui.git.init import create_repo
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import Plan, PlanKind
from ralph_tui.project.discover import with_agent
from ralph_tui.project.planning import kind_for
from ralph_tui.project.signs import sign_file
from ralph_tui.project.starters import is_starter, notes_text, starter_plan
from ralph_tui.project.survey import ProjectSurvey
from ralph_tui.prompts.contracts import contract_text
from ralph_tui.text import plural

PROMPT_NAME = "PROMPT.md"
_PLAN_NAMES = ("PRD.md", "IMPLEMENTATION_PLAN.md", "fix_plan.md")


class InitStep(Struct, frozen=True):
    """One thing that a run needs: it is there, `init` offers to make it, or `init` cannot."""

    name: str
    state: Literal["found", "offer", "lacking"]
    detail: str


class InitPlan(Struct, frozen=True, kw_only=True):
    """The steps of `init`, and the answers so far. Every offer is taken unless it is declined."""

    project: ProjectSurvey
    given_flags: dict[str, Any]  # with paths relative to the root, as the config stores them
    existing_plan: Plan | None
    plan_name: str  # where the plan is, or will be

    goal: str = ""
    agent_name: str = ""  # picked from the installed ones
    author: tuple[str, str] = ("", "")  # a name and an email address
    declined: frozenset[str] = frozenset()

    def steps(self) -> list[InitStep]:
        return [self.step(name) for name in STEP_NAMES]

    def step(self, name: str) -> InitStep:
        return _STEPS[name](self)

    def takes(self, name: str) -> bool:
        return name not in self.declined and self.step(name).state == "offer"

    @property
    def has_tasks(self) -> bool:
        return self.project.plan is not None

    @property
    def can_choose_agent(self) -> bool:
        """Whether the flags and the config leave the agent open."""
        return not self.project.options.names_agent

    @property
    def flags(self) -> dict[str, Any]:
        """The flags that the user gave, and the options that were chosen here."""
        chosen: dict[str, Any] = {}
        if self.can_choose_agent and self.project.installed_agents:
            chosen["agent"] = self.agent_name or self.project.installed_agents[0]
        if self.takes("checks"):
            chosen["check"] = _usable_checks(self.project)
        return chosen | self.given_flags

    @property
    def to_save(self) -> dict[str, Any]:
        """What the config must hold for a bare `run` to use these choices."""
        keys = self.flags
        if self.takes("plan"):
            keys["plan"] = self.plan_name
        if self.takes("prompt") or self.project.own_prompt:
            keys.pop("contract", None)  # The key would hide the prompt file.
        return keys

    @property
    def options(self) -> Options:
        return self.project.settings.options_with(self.flags)

    @property
    def agent(self) -> Agent | None:
        options = self.options
        if options.names_agent:
            return options.chosen_agent
        return None

    @property
    def contract(self) -> str:
        return self.options.contract or FORMATS[self.plan_kind].contract

    @property
    def plan_kind(self) -> PlanKind:
        if self.existing_plan:
            return self.existing_plan.kind
        return kind_for(self.project.directory / self.plan_name)

    @property
    def notes_name(self) -> str:
        return sign_file(self.project.directory, self.agent).name

    @property
    def can_plan(self) -> bool:
        """Whether there is an agent, and something for it to write the tasks from."""
        has_source = bool(self.goal.strip()) or self.project.has_specs
        return has_source and self.step("agent").state == "found"

    @property
    def commits_plan(self) -> bool:
        return self.takes("commit") and self.existing_plan is None

    @property
    def runs_planner(self) -> bool:
        """This is the only step that spends tokens."""
        return self.takes("plan") and self.can_plan


def start_init(project: ProjectSurvey, goal: str = "") -> InitPlan:
    """The steps before any answer. Raises RalphError where `init` must not go on."""
    root = project.directory
    if not project.is_outside_git:
        project.require_repo()
    elif root in (Path(os.path.expanduser("~")).resolve(), Path(root.anchor)):
        raise RalphError(
            f"{root} is not in a git repository, and is no place to start one.",
            "Make a folder for the project, and run `ralph-tui` there.",
        )
    flags = dict(project.flags)
    for key in ("plan", "prompt_file"):
        if flags.get(key):
            flags[key] = _stored_name(root, flags[key])
    plan, plan_name = _choose_plan(project)
    if project.sources.prompt_error:
        raise project.sources.prompt_error
    return InitPlan(
        project=project, given_flags=flags, existing_plan=plan, plan_name=plan_name, goal=goal
    )


def _choose_plan(project: ProjectSurvey) -> tuple[Plan | None, str]:
    """The plan that is there already, if any, and the name that the plan has or will have."""
    root, named = project.directory, project.options.plan
    if tracker := project.sources.choice.tracker:
        if project.plan_error:
            raise project.plan_error
        return project.shown_plan or Plan(Path(tracker), "tracker", ()), tracker
    if named and existing_path(root, name := _stored_name(root, named)) is None:
        if os.path.isabs(name) or ".git" in name.casefold().split("/"):
            raise UsageError(
                f"The plan {name} would be outside the work tree.", "Name one inside it."
            )
        return None, name
    if project.sources.plan_error:
        raise project.sources.plan_error
    plan = project.sources.plan
    if plan and (named or plan.tasks or is_starter(plan)):
        return plan, _stored_name(root, str(plan.path))
    # Any other file without tasks is the user's prose, so the tasks get a file of their own.
    free_names = (name for name in _PLAN_NAMES if existing_path(root, name) is None)
    return None, next(free_names, _PLAN_NAMES[0])


def _stored_name(root: Path, name: str) -> str:
    path = from_root(root, name)
    return relative_to_root(root, Path(os.path.realpath(path.parent), path.name))


def _usable_checks(project: ProjectSurvey) -> tuple[str, ...]:
    """The suggested checks whose programs are installed: a run refuses the others."""
    usable = tuple(
        check
        for check in project.suggested_checks
        if is_runnable(project.directory, shlex.split(check)[0])
    )
    if usable and usable[0].startswith("make "):  # A make target usually wraps the others.
        return usable[:1]
    return usable


def _repo_step(init: InitPlan) -> InitStep:
    if init.project.repo:
        return InitStep("repo", "found", str(init.project.root))
    return InitStep("repo", "offer", "Start a git repository here")


def _identity_step(init: InitPlan) -> InitStep:
    if init.project.identity:
        return InitStep("identity", "found", init.project.identity)
    return InitStep("identity", "offer", "Set a name and email for commits, in this repo only")


def _agent_step(init: InitPlan) -> InitStep:
    if init.agent is None:
        return InitStep("agent", "lacking", f"none is on PATH: install one of {', '.join(AGENTS)}")
    try:
        options = with_agent(init.options, init.project.directory)
    except UsageError:
        raise
    except RalphError as error:
        return InitStep("agent", "lacking", error.cause)
    return InitStep("agent", "found", options.own_command or options.agent)


def _checks_step(init: InitPlan) -> InitStep:
    project = init.project
    if "check" in project.config or "check" in project.flags:
        return InitStep("checks", "found", ", ".join(project.options.check) or "none")
    if usable := _usable_checks(project):
        return InitStep("checks", "offer", f"Run `{'`, `'.join(usable)}` after each iteration")
    if project.suggested_checks:
        detail = f"`{project.suggested_checks[0]}` fits, but is not on PATH"
        return InitStep("checks", "lacking", detail)
    return InitStep("checks", "lacking", "no tests found; set `check` once there are some")


def _prompt_step(init: InitPlan) -> InitStep:
    project = init.project
    if project.own_prompt:
        return InitStep("prompt", "found", project.own_prompt)
    if contract := project.config.get("contract"):
        return InitStep("prompt", "found", f"built-in {contract} contract")
    if taken := existing_path(project.directory, PROMPT_NAME):
        detail = f"{taken.name} is not a file, so the built-in prompt is used"
        return InitStep("prompt", "lacking", detail)
    detail = f"Write {PROMPT_NAME}: the {init.contract} contract, to edit"
    return InitStep("prompt", "offer", detail)


def _notes_step(init: InitPlan) -> InitStep:
    if notes := existing_path(init.project.directory, init.notes_name):
        return InitStep("notes", "found", notes.name)
    return InitStep("notes", "offer", f"Write a short {init.notes_name} for the build commands")


def _plan_step(init: InitPlan) -> InitStep:
    plan, name = init.existing_plan, init.plan_name
    if plan and plan.tasks:
        counts = f"{plural(len(plan.open_tasks), 'open task')}, {plan.done_count} done"
        return InitStep("plan", "found", f"{name}: {counts}")
    if init.project.sources.choice.tracker:
        return InitStep("plan", "lacking", f"{name} lists no task")
    if plan is None and existing_path(init.project.directory, name):
        return InitStep("plan", "lacking", f"{name} is taken: name another with --plan")
    if init.can_plan:
        source = "the goal" if init.goal.strip() else "specs/"
        agent = init.options.agent or "your agent"
        detail = f"Have {agent} write {name} from {source} (spends tokens)"
        return InitStep("plan", "offer", detail)
    if plan:
        return InitStep("plan", "lacking", f"{name} has no tasks yet")
    if init.project.own_prompt and not (init.goal.strip() or init.options.plan):
        return InitStep("plan", "lacking", "none: your prompt runs until the sentinel")
    return InitStep("plan", "offer", f"Write a starter {name}, with no tasks yet")


def _config_step(init: InitPlan) -> InitStep:
    path = existing_path(init.project.directory, CONFIG_NAME)
    if path is None:
        return InitStep("config", "offer", f"Save these choices in a commented {CONFIG_NAME}")
    keys = ", ".join(unsaved_keys(init.project.config, init.to_save))
    if not keys:
        return InitStep("config", "found", path.name)
    if path.is_symlink() or not os.access(path, os.W_OK):
        detail = f"{path.name} is a link or read-only: add {keys} by hand"
        return InitStep("config", "lacking", detail)
    return InitStep("config", "offer", f"Add {keys} to {path.name}")


def _commit_step(init: InitPlan) -> InitStep:
    creating_files = ["prompt", "notes", "plan"]
    if existing_path(init.project.directory, CONFIG_NAME) is None:
        creating_files.append("config")
    if not any(init.takes(name) for name in creating_files):
        return InitStep("commit", "found", "no new file to commit")
    if not init.project.identity and not init.takes("identity"):
        detail = "git has no identity, so the new files stay uncommitted"
        return InitStep("commit", "lacking", detail)
    return InitStep("commit", "offer", "Commit these new files, and none of yours")


_STEPS: dict[str, Callable[[InitPlan], InitStep]] = {
    "repo": _repo_step,
    "identity": _identity_step,
    "agent": _agent_step,
    "checks": _checks_step,
    "prompt": _prompt_step,
    "notes": _notes_step,
    "plan": _plan_step,
    "config": _config_step,
    "commit": _commit_step,
}
STEP_NAMES = tuple(_STEPS)


class ScaffoldResult(NamedTuple):
    """Something that was changed, or a warning about something that was not."""

    message: str
    changed: bool = True


def scaffold(init: InitPlan) -> Iterator[ScaffoldResult]:
    """Does every step but the planner's run, and reports each when it is done."""
    project = init.project
    if project.repo is None and not init.takes("repo"):
        raise RalphError("A run needs a git repository. Nothing was changed.", "Run `git init`.")

    # Decide everything first: bad input then leaves nothing behind, and a step that is asked
    # after a file was written would give another answer.
    files = _new_files(init)
    commits = init.takes("commit")
    sets_identity = init.takes("identity")
    config_to_extend = init.takes("config") and existing_path(project.directory, CONFIG_NAME)
    new_keys = unsaved_keys(project.config, init.to_save)
    conflicts = describe_conflicts(project.config, init.to_save)

    repo = project.repo
    if repo is None:
        repo = create_repo(project.directory)
        yield ScaffoldResult(f"Started a git repository in {project.directory}")
    if sets_identity:
        author, email = init.author
        set_identity(repo, author, email)
        yield ScaffoldResult(f"Set this repo's identity to {author} <{email}>")
    for name, text in files.items():
        path = project.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
        yield ScaffoldResult(f"Wrote {name}")
    if config_to_extend:
        add_keys(config_to_extend, new_keys)
        yield ScaffoldResult(f"Added {', '.join(new_keys)} to {config_to_extend.name}")
    for conflict in conflicts:
        yield ScaffoldResult(conflict, changed=False)
    if project.own_prompt and "contract" in project.flags:
        warning = f"There is a prompt already ({project.own_prompt}), so --contract is not saved."
        yield ScaffoldResult(warning, changed=False)
    if commits:
        yield from _commit(repo, [os.path.join(project.settings.folder, name) for name in files])


def _commit(repo: Repo, names: Sequence[str]) -> Iterator[ScaffoldResult]:
    try:
        if committed := commit_new(repo, names, "Set up ralph-tui"):
            yield ScaffoldResult(f"Committed {', '.join(committed)}")
    except GitError as error:
        yield ScaffoldResult(f"The new files are not committed: {error.cause}", changed=False)


def _new_files(init: InitPlan) -> dict[str, str]:
    """The text of each file to create, by its name."""
    root = init.project.directory
    config = config_text(init.to_save)  # Also refuses a value that no config could hold.
    files = {}
    if init.takes("prompt"):
        files[PROMPT_NAME] = contract_text(
            init.contract, init.plan_name, init.plan_kind, init.notes_name, init.options
        )
    if init.takes("notes"):
        files[init.notes_name] = notes_text(root, init.options.check)
    if init.takes("config") and not existing_path(root, CONFIG_NAME):
        files[CONFIG_NAME] = config
    if init.takes("plan") and init.plan_name.casefold() in map(str.casefold, files):
        raise RalphError(f"{init.plan_name} cannot also be the plan.", "Name another with --plan.")
    if init.takes("plan") and not init.runs_planner:
        name, text = starter_plan(init.plan_name, init.plan_kind, init.goal)
        files[name] = text
    return files
