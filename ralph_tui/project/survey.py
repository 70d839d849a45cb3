"""What is in a folder, and whether a run may start there.

`run`, `--dry-run`, `doctor`, `init`, the welcome check and the ready screen all present one
survey. It starts no agent, runs no check and writes nothing. It does read a tracker.
"""

import os
import shlex
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from ralph_tui.agents.table import agent_for, installed_agents
from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.options import Options, check_flags_apply
from ralph_tui.config.sandbox import (
    check_sandbox,
    check_sandbox_image,
    engine_program,
    sandbox_doubts,
    uses_image,
)
from ralph_tui.config.setup import Setup, relative_to_root, specs_folder
from ralph_tui.errors import RalphError
from ralph_tui.git.config import identity
from ralph_tui.git.remotes import find_remote
from ralph_tui.git.repo import GitError, NotARepo, Repo
from ralph_tui.git.status import (
    changed_paths,
    unfinished_operation,
)
from ralph_tui.git.version import require_supported_git
from ralph_tui.journal.journal import refuse_newer
from ralph_tui.journal.store import AlreadyRunning, Store, is_locked
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.lint import Finding, lint
from ralph_tui.plans.model import Plan, PlanError
from ralph_tui.plans.tracker_names import BEADS
from ralph_tui.project.check_commands import missing_script, suggest_checks
from ralph_tui.project.discover import Sources, with_agent, with_agents
from ralph_tui.project.settings import Settings, find_settings
from ralph_tui.project.starters import is_starter
from ralph_tui.prompts.prompt_file import read_prompt_file
from ralph_tui.scripts.model import Included, NotFollowed, reasons
from ralph_tui.text import listed, plural
from ralph_tui.trackers.table import recent_plan

NOT_FOLLOWED = "setup"  # the name of the findings about what a run does not follow, or guesses
_PATHS_LISTED = 3


class ProjectFinding(Struct, frozen=True):
    """How one thing that a run needs stands. This is an item of `doctor --json`."""

    name: str
    status: Literal["found", "missing", "warning"]
    detail: str
    hint: str = field(default="", name="mend")
    blocks: bool = False  # A run cannot start until it is fixed.
    lint: tuple[Finding, ...] = field(default=(), name="findings")  # of the plan
    origin: str = ""  # where the setting comes from


def survey(start: Path, flags: Mapping[str, Any], repo: Repo | None = None) -> "ProjectSurvey":
    """Surveys the repo around a directory, or the directory itself if git cannot open one."""
    try:
        repo = repo or Repo.open(start)
    except GitError as error:
        return ProjectSurvey(start.resolve(), start.resolve(), flags, repo_error=error)
    return ProjectSurvey(repo.root, start.resolve(), flags, repo=repo)


class ProjectSurvey:
    """Each answer is read from the disk when it is first asked for, and then kept.

    So a caller pays only for what it shows. A mistake in ralph-tui.toml raises UsageError from
    whatever needs the options; every other problem becomes a finding.
    """

    def __init__(
        self,
        root: Path,
        start: Path,
        flags: Mapping[str, Any],
        repo: Repo | None = None,
        repo_error: GitError | None = None,
    ) -> None:
        self.root = root
        self.start = start  # where the user stands
        self.flags = flags
        self.repo = repo
        self.repo_error = repo_error

    def again(self, flags: Mapping[str, Any]) -> "ProjectSurvey":
        """A new survey of the same place."""
        return survey(self.start, flags, self.repo)

    # What is in the folder

    @cached_property
    def settings(self) -> Settings:
        return find_settings(self.root, self.start, self.flags, self.repo)

    @property
    def directory(self) -> Path:
        """Where agents and checks would run: the root, or a sub-folder with its own loop."""
        return self.settings.directory

    @property
    def config(self) -> dict[str, Any]:
        return self.settings.config

    @property
    def options(self) -> Options:
        return self.settings.options

    @property
    def sources(self) -> Sources:
        return self.settings.sources

    @cached_property
    def identity(self) -> str:
        """Who git would commit as; empty if it would refuse to commit."""
        return identity(self.root)

    @cached_property
    def installed_agents(self) -> tuple[str, ...]:
        return tuple(installed_agents())

    @cached_property
    def suggested_checks(self) -> list[str]:
        loop = self.settings.loop
        return list(loop.checks) if loop and loop.checks else suggest_checks(self.directory)

    @cached_property
    def has_specs(self) -> bool:
        return specs_folder(self.directory) is not None

    @cached_property
    def has_live_run(self) -> bool:
        return self.repo is not None and is_locked(Store(self.repo.state_dir))

    @property
    def is_outside_git(self) -> bool:
        """False for a repo that git refuses to open: `init` must not start another inside it."""
        return isinstance(self.repo_error, NotARepo) and not os.path.lexists(self.root / ".git")

    @property
    def plan(self) -> Plan | None:
        """The plan that a run would work through. One without tasks counts as none."""
        return self.shown_plan if self.shown_plan and self.shown_plan.tasks else None

    @property
    def shown_plan(self) -> Plan | None:
        """Even if it has no tasks."""
        return self._tracker_reading[0] or self.sources.plan

    @property
    def plan_error(self) -> RalphError | None:
        """A loop with its own prompt can do without a tracker that was only found."""
        is_chosen = self.options.plan or self.options.plan_command
        is_needed = is_chosen or not self.own_prompt or self.options.hands_out_tasks
        return self.sources.plan_error or (self._tracker_reading[1] if is_needed else None)

    def readable_plan(self) -> Plan | None:
        self.sources.require_readable()
        if error := self._tracker_reading[1]:
            raise error
        return self.shown_plan

    @cached_property
    def _tracker_reading(self) -> tuple[Plan | None, RalphError | None]:
        """Only what needs the tasks waits for a tracker."""
        if not (tracker := self.sources.choice.tracker):
            return None, None
        try:
            return recent_plan(tracker, self.directory, self.options), None
        except RalphError as error:
            return None, error

    @cached_property
    def not_followed(self) -> tuple[NotFollowed, ...]:
        doubts = self.settings.not_followed
        tracker, (plan, error) = self.sources.choice.tracker, self._tracker_reading
        if tracker and not (self.plan or self.plan_error) and self.own_prompt:
            why = error.cause if error else f"{_without_plan(self)}."
            return (*doubts, NotFollowed("plan", f"The run has no plan. {why}"))
        if plan and self.options.sandbox and tracker != BEADS and not self.options.closes_on_merge:
            why = "To close a task, the sandboxed agent needs the tracker's login in sandbox_env."
            return (*doubts, NotFollowed("plan", why))
        return doubts

    @property
    def own_prompt(self) -> str | None:
        """Where the user's own prompt comes from, if there is one."""
        if self.options.prompt.strip():
            return "given with --prompt"
        if self.sources.prompt_file:
            return relative_to_root(self.root, self.sources.prompt_file)
        if self.sources.script_prompt:
            return self.settings.script
        return None

    @property
    def contract(self) -> str:
        """The built-in prompt that a run would use; empty if it uses the user's own."""
        if self.plan and not (self.options.contract or self.own_prompt):
            return FORMATS[self.plan.kind].contract
        return self.options.contract

    # Whether a run may start

    @cached_property
    def setup_errors(self) -> dict[str, RalphError]:
        """What keeps a Setup from being made, by the name of its finding."""
        self.options  # noqa: B018 - a mistake in the config is raised, not collected
        errors: dict[str, RalphError] = {}
        for name, requirement in _SETUP_REQUIREMENTS:
            try:
                requirement(self)
            except RalphError as error:
                errors.setdefault(name, error)
        return errors

    @cached_property
    def setup(self) -> Setup | None:
        """What a run would use. A finding may still block that run."""
        if self.repo is None or self.setup_errors:
            return None
        return self.require_setup()

    @cached_property
    def obstacle(self) -> RalphError | None:
        """Why the engine would refuse this work tree or plan in the chosen mode."""
        from ralph_tui.project import work_tree  # Too slow for the first frame.

        with suppress(OSError):  # The git finding says why the records cannot be read.
            if self.repo and not self.has_live_run:
                return work_tree.obstacle(self.repo, self._make_setup(self.repo, self.options))
        return None

    @cached_property
    def findings(self) -> list[ProjectFinding]:
        findings = []
        for name, examine in _EXAMINERS.items():
            if error := self.setup_errors.get(name):
                findings.append(_blocking(name, error))
                continue
            try:
                if finding := examine(self):
                    findings.append(replace(finding, origin=self.settings.origin_of(name)))
            except RalphError as error:
                findings.append(_blocking(name, error))
        doubts = reasons(self.not_followed)
        return [*findings, *(ProjectFinding(NOT_FOLLOWED, "warning", why) for why in doubts)]

    @cached_property
    def refusal(self) -> RalphError | None:
        """Why a run would be refused, or None if it may start."""
        if error := self.repo_error or next(iter(self.setup_errors.values()), None):
            return error
        for finding in self.findings:
            if finding.blocks:
                return RalphError(finding.detail, finding.hint)
        return None

    @property
    def has_nothing_to_run(self) -> bool:
        """Whether the folder lacks tasks and a prompt, as opposed to holding a broken file."""
        if self.sources.plan_error or self.sources.prompt_error or self.sources.choice.tracker:
            return False
        if self.plan or self.options.prompt.strip() or self.sources.script_prompt:
            return False
        return self.sources.prompt_file is None or is_starter(self.sources.plan)

    def require_repo(self) -> Repo:
        if self.repo_error:
            raise self.repo_error
        assert self.repo
        return self.repo

    def require_no_live_run(self) -> None:
        if self.has_live_run:
            raise AlreadyRunning

    def require_setup(self) -> Setup:
        """Raises the first of the setup errors.

        The other blocking findings are left for the engine to raise, so that the refusal is
        recorded as a run, and the notify hook hears of it.
        """
        repo = self.require_repo()
        for error in self.setup_errors.values():
            raise error
        return self._make_setup(repo, with_agent(self.options, self.directory))

    def _make_setup(self, repo: Repo, options: Options) -> Setup:
        """The sources as a Setup, whether or not a run could start with it."""
        plan, settings, tracker = self.plan, self.settings, self.sources.choice.tracker
        return Setup(
            root=repo.root,
            git_dirs=git_dirs(repo),
            options=options,
            plan=plan.path if plan and not tracker else None,
            tracker=tracker if plan else "",
            plan_kind=plan.kind if plan else None,
            prompt_file=self.sources.prompt_file,
            contract=self.contract,
            folder=settings.folder,
            script=settings.script,
            script_prompt=self.sources.script_prompt,
            script_sentinels=settings.script_sentinels,
            origins=settings.origins,
            not_followed=self.not_followed,
            flags=dict(self.flags),
        )


def git_dirs(repo: Repo) -> tuple[Path, ...]:
    return tuple(dict.fromkeys((repo.git_dir, repo.common_dir)))


def _blocking(name: str, error: RalphError) -> ProjectFinding:
    return ProjectFinding(name, "missing", error.cause, error.hint, blocks=True)


# What a Setup needs. Each of these raises RalphError when it is not met.


def _require_readable_prompt(project: ProjectSurvey) -> None:
    if project.sources.prompt_error:
        raise project.sources.prompt_error


def _require_plan(project: ProjectSurvey) -> None:
    """A plan is optional only for a plain run with the user's own prompt."""
    if project.plan_error:
        raise project.plan_error
    if project.plan:
        return
    is_chosen = project.options.plan or project.options.plan_command
    if (
        project.sources.choice.tracker
        and project.shown_plan
        and (is_chosen or not project.own_prompt)
    ):
        raise RalphError(
            f"{_without_plan(project)}.", project.shown_plan.warning or "Add one there."
        )
    if project.has_nothing_to_run:
        if is_starter(project.sources.plan):
            raise RalphError(
                f"{_without_plan(project)} yet.", "Write some, or run `ralph-tui plan GOAL`."
            )
        raise RalphError(
            f"{_without_plan(project)}, and there is no prompt.",
            "Write tasks such as `- [ ] Add login` in PRD.md, name a plan with --plan, "
            "give a prompt with -p, or run `ralph-tui init`.",
        )
    hint = "Write one with `ralph-tui plan GOAL`, or name it with --plan."
    if contract := project.options.contract:
        raise RalphError(
            f"The {contract} contract needs a plan with tasks, and none was found.", hint
        )
    if project.options.hands_out_tasks:
        raise RalphError(
            "--review and --parallel hand out tasks, and no plan with tasks was found.", hint
        )


def _without_plan(project: ProjectSurvey) -> str:
    if project.shown_plan and project.sources.choice.tracker:
        return f"The tracker ({project.sources.choice.tracker}) lists no open task"
    if project.shown_plan:
        return f"{relative_to_root(project.root, project.shown_plan.path)} has no tasks"
    return "No plan was found"


def _opens_pull_requests(options: Options) -> bool:
    return options.pr and options.hands_out_tasks


def _require_review_prompt(project: ProjectSurvey) -> None:
    options = project.options
    if options.hands_out_tasks and options.review_prompt:
        read_prompt_file(project.directory / options.review_prompt)


# `run` reports the first that is not met.
_SETUP_REQUIREMENTS: tuple[tuple[str, Callable[[ProjectSurvey], object]], ...] = (
    ("prompt", _require_readable_prompt),
    ("plan", _require_plan),
    ("agent", lambda project: with_agents(project.options, project.directory)),
    ("config", lambda project: check_flags_apply(project.options, project.flags)),
    ("config", lambda project: check_sandbox_image(project.options)),
    ("sandbox", lambda project: check_sandbox(project.options, project.root)),
    ("config", _require_review_prompt),
)


# The findings. One that raises RalphError blocks a run; one that gives None is not listed.


def _examine_git(project: ProjectSurvey) -> ProjectFinding:
    repo = project.require_repo()
    require_supported_git(repo)
    records = repo.state_dir if repo.state_dir.exists() else repo.git_dir
    if not (records.is_dir() and os.access(records, os.W_OK)):
        raise RalphError(
            f"Cannot write to {records}.", "Runs are recorded there: make it a writable folder."
        )
    if runs := Store(repo.state_dir).folders():
        refuse_newer(runs[-1])
    head, branch = repo.position()
    detail = f"{repo.root}, on {branch or 'a detached HEAD'}"
    if not head:
        detail += ", no commit yet"
    return ProjectFinding("git", "found", detail)


def _examine_identity(project: ProjectSurvey) -> ProjectFinding:
    if project.identity:
        return ProjectFinding("identity", "found", project.identity)
    return ProjectFinding(
        "identity",
        "missing",
        "Git has no name or address, so commits would fail.",
        "Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`.",
    )


def _examine_tree(project: ProjectSurvey) -> ProjectFinding:
    repo = project.repo
    if repo is None:
        return ProjectFinding("tree", "missing", "There is no work tree yet.")
    paths = changed_paths(repo)
    if (error := project.obstacle) and not isinstance(error, PlanError):
        if unfinished_operation(repo):
            raise error
        return ProjectFinding("tree", "warning", error.cause, error.hint, blocks=True)
    if not paths:
        return ProjectFinding("tree", "found", "clean")
    detail = f"{plural(len(paths), 'uncommitted change')}: {listed(paths, _PATHS_LISTED)}"
    if project.options.parallel:
        hint = "Lanes start from the last commit, and will not see them."
    elif project.options.review is not None:
        hint = "The last run left them, so they do not stop the gate."
    else:
        hint = "Commit first, or the agent may commit them as its own."
    return ProjectFinding("tree", "warning", detail, hint)


def _examine_leftovers(project: ProjectSurvey) -> ProjectFinding | None:
    from ralph_tui.project.work_tree import left_by_aborts  # Too slow for the first frame.

    with suppress(OSError, RalphError):  # The git finding says why the records cannot be read.
        if project.repo is None or project.has_live_run:
            return None
        for iteration, paths in left_by_aborts(project.repo):
            left = f"{listed(paths, _PATHS_LISTED)} uncommitted"
            hint = f"`ralph-tui undo {iteration.number}` takes that back."
            if iteration.start.lane:
                left, hint = f"{left} in its lane", "The next run with lanes goes on from there."
            detail = f"Iteration {iteration.number} was aborted, and left {left}."
            return ProjectFinding("aborted", "warning", detail, hint)
    return None


def _examine_config(project: ProjectSurvey) -> ProjectFinding:
    if files := project.settings.config_files:
        return ProjectFinding("config", "found", ", ".join(files))
    return ProjectFinding("config", "missing", f"No {CONFIG_NAME}; none is needed.")


def _examine_folder(project: ProjectSurvey) -> ProjectFinding | None:
    if folder := project.settings.folder:
        return ProjectFinding("folder", "found", f"{folder}, where the agent and the checks run")
    return None


def _examine_script(project: ProjectSurvey) -> ProjectFinding | None:
    if script := project.settings.script:
        return ProjectFinding("script", "found", f"{script}, which is read and never run")
    return None


def _examine_billing(project: ProjectSurvey) -> ProjectFinding | None:
    if project.setup is None or not os.environ.get("ANTHROPIC_API_KEY"):
        return None
    if "claude" not in (project.setup.agent.name, project.options.review_agent):
        return None
    detail = "ANTHROPIC_API_KEY is set, so Claude Code bills by the token, not to a subscription."
    return ProjectFinding("billing", "warning", detail, "To use a subscription, unset it.")


def _examine_agent(project: ProjectSurvey) -> ProjectFinding:
    options = with_agent(project.options, project.directory)
    if options.own_command:
        return ProjectFinding("agent", "found", options.own_command)
    detail = agent_for(options.agent).name
    if options.model:
        detail += f", model {options.model}"
    return ProjectFinding("agent", "found", detail)


def _examine_plan(project: ProjectSurvey) -> ProjectFinding:
    plan = project.plan
    if plan is None:
        hint = "Write tasks such as `- [ ] Add login` in PRD.md, or name a plan with --plan."
        return ProjectFinding("plan", "missing", f"{_without_plan(project)}.", hint)
    detail = (
        f"{relative_to_root(project.root, plan.path)}: "
        f"{plan.done_count:,} of {plural(len(plan.tasks), 'task')} done, "
        f"{len(plan.open_tasks):,} open"
    )
    problems = tuple(lint(plan.tasks, project.options.max_iterations))
    if isinstance(error := project.obstacle, PlanError):
        return ProjectFinding(
            "plan", "warning", error.cause, error.hint, blocks=True, lint=problems
        )
    if plan.kind == "tracker" and plan.warning:
        return ProjectFinding("plan", "warning", detail, plan.warning, lint=problems)
    if not plan.open_tasks:
        return ProjectFinding("plan", "warning", detail, "Add a task: there is nothing left to do.")
    if problems:
        return ProjectFinding("plan", "warning", detail, lint=problems)
    return ProjectFinding("plan", "found", detail)


def _examine_prompt(project: ProjectSurvey) -> ProjectFinding:
    if project.contract:
        return ProjectFinding("prompt", "found", f"built-in {project.contract} contract")
    if project.own_prompt:
        parts = project.sources.script_prompt
        files = dict.fromkeys(part.path for part in parts if isinstance(part, Included))
        others = [name for name in files if name != project.own_prompt]
        detail = project.own_prompt + (f", with {listed(others, _PATHS_LISTED)}" if others else "")
        return ProjectFinding("prompt", "found", detail)
    hint = "A plan brings a built-in one. Or write PROMPT.md, or give the text with -p."
    return ProjectFinding("prompt", "missing", "No prompt was found.", hint)


def _examine_checks(project: ProjectSurvey) -> ProjectFinding:
    checks = project.options.check
    if not checks:
        likely = next(iter(project.suggested_checks), "COMMAND")
        detail = "None, so nothing verifies the agent's work."
        return ProjectFinding("checks", "warning", detail, f"Pass --check {shlex.quote(likely)}.")
    found = ProjectFinding("checks", "found", "; ".join(checks))
    if uses_image(project.options):
        return found
    warnings = []
    for check in checks:
        program = missing_script(check, project.directory)
        if program is None:
            continue
        detail = f"`{check}` will fail: there is no {program}."
        hint = "Add it, or have the first task add it."
        warnings.append(ProjectFinding("checks", "warning", detail, hint))
    return next(iter(warnings), found)


def _examine_sandbox(project: ProjectSurvey) -> ProjectFinding | None:
    if not project.options.sandbox:
        return None
    if doubts := sandbox_doubts(project.options, project.root):
        return ProjectFinding("sandbox", "warning", " ".join(doubts))
    detail = f"{engine_program(project.options)}; tried when a run starts"
    return ProjectFinding("sandbox", "found", detail)


def _examine_remote(project: ProjectSurvey) -> ProjectFinding | None:
    if not _opens_pull_requests(project.options):
        return None
    if project.repo is None:
        return ProjectFinding("remote", "missing", "There is no repository yet.")
    remote = find_remote(project.repo, project.repo.branch())
    return ProjectFinding("remote", "found", f"{remote.name}: {remote.host}/{remote.project}")


def _examine_gh(project: ProjectSurvey) -> ProjectFinding | None:
    """Trying the login takes the network, so that is left to the run."""
    if not _opens_pull_requests(project.options):
        return None
    if path := shutil.which("gh"):
        return ProjectFinding("gh", "found", f"{path}; its login is tried when a run starts")
    raise RalphError("--pr needs gh, the GitHub CLI.", "Install it and run `gh auth login`.")


def _examine_live_run(project: ProjectSurvey) -> ProjectFinding | None:
    with suppress(OSError):  # The git finding says why the lock cannot be read.
        if project.has_live_run:
            error = AlreadyRunning()
            return ProjectFinding("run", "warning", error.cause, error.hint, blocks=True)
    return None


# In the order in which `doctor` lists them.
_EXAMINERS: dict[str, Callable[[ProjectSurvey], ProjectFinding | None]] = {
    "git": _examine_git,
    "identity": _examine_identity,
    "tree": _examine_tree,
    "aborted": _examine_leftovers,
    "config": _examine_config,
    "folder": _examine_folder,
    "script": _examine_script,
    "agent": _examine_agent,
    "billing": _examine_billing,
    "plan": _examine_plan,
    "prompt": _examine_prompt,
    "checks": _examine_checks,
    "sandbox": _examine_sandbox,
    "remote": _examine_remote,
    "gh": _examine_gh,
    "run": _examine_live_run,
}
