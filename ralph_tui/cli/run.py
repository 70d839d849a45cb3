"""The commands that start a run, show what one would start, or open the dashboard."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph_tui.agents.base import Launch
from ralph_tui.config.options import AGENT_KEYS, BUDGET_KEYS, budget_texts, overlay
from ralph_tui.config.setup import Setup, origin_of
from ralph_tui.control import commands
from ralph_tui.control.client import NoLiveRun, send
from ralph_tui.engine.client import request, spawn_engine
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import EXIT_CODES
from ralph_tui.journal.journal import refuse_newer
from ralph_tui.journal.settings import last_settings
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store, is_locked
from ralph_tui.plans.model import Plan
from ralph_tui.project.launcher import Launcher
from ralph_tui.project.sub_folder import inherited_config
from ralph_tui.project.survey import ProjectSurvey, survey
from ralph_tui.rules.ending import limit_notice
from ralph_tui.scripts.model import reasons
from ralph_tui.text import plain, plural
from ralph_tui.ui.run import run_dashboard


def open_dashboard(directory: Path, flags: Mapping[str, Any]) -> int:
    """A bare `ralph-tui`: attaches to the live run, or shows what a run would use."""
    project = survey(directory, flags)
    if has_terminal() and _needs_welcome(project):
        return _welcome(project)
    return _attach_or_show_ready(project)


def _needs_welcome(project: ProjectSurvey) -> bool:
    if project.repo is None:
        return project.is_outside_git
    if project.has_live_run or not project.has_nothing_to_run:
        return False
    return not project.settings.not_followed  # The ready screen says what was passed over.


def _welcome(project: ProjectSurvey) -> int:
    """Asks the questions of `init` on one screen, then opens the dashboard."""
    from ralph_tui.cli.init import apply_init
    from ralph_tui.project.init_plan import InitPlan, start_init
    from ralph_tui.ui.welcome import run_welcome

    init = run_welcome(start_init(project))
    if init == "skip":
        return _attach_or_show_ready(project.again(project.flags))
    if not isinstance(init, InitPlan):
        return 0
    # Asked before the files are written, which changes the answers.
    runs_planner, flags, commits = init.runs_planner, init.to_save, init.commits_plan
    apply_init(init)
    if runs_planner:
        return run_planner(project.directory, flags, init.goal, commits=commits)
    return _attach_or_show_ready(survey(project.directory, flags))


def _attach_or_show_ready(project: ProjectSurvey) -> int:
    repo = project.require_repo()
    if folders := Store(repo.state_dir).folders():
        refuse_newer(folders[-1])
    if project.has_live_run and project.flags:
        raise UsageError(
            "A run is live here, and its options cannot change.",
            "Attach with a bare `ralph-tui`, or stop it with `ralph-tui abort`.",
        )
    if not has_terminal():
        project.require_setup()  # What `run` would refuse is the more useful message.
        raise RalphError(
            "The dashboard needs a terminal.", "Use `ralph-tui run` to run without one."
        )
    return _exit_code(_show_dashboard(project))


def with_last_settings(directory: Path, flags: Mapping[str, Any]) -> tuple[Path, Mapping[str, Any]]:
    """For --again: the last run's folder and flags, with the new flags over them."""
    repo = Repo.open(directory)
    last = last_settings(Store(repo.state_dir), repo.root)
    if last is None:
        raise RalphError(
            "There is no earlier run here whose settings were kept.", "Leave out --again."
        )
    folder = survey(directory, flags, repo).settings.folder
    if folder and folder != last.folder:  # Another package has its own plan, prompt and commands.
        return directory, overlay(inherited_config(repo.root, last.flags), flags)
    return repo.root / last.folder, overlay(last.flags, flags)


def run_loop(directory: Path, flags: Mapping[str, Any], *, headless: bool, as_json: bool) -> int:
    return _exit_code(_start(survey(directory, flags), headless=headless, as_json=as_json))


def run_once(directory: Path, flags: Mapping[str, Any], *, headless: bool, as_json: bool) -> int:
    """Succeeds if the iteration got somewhere, although the run then ends at its limit."""
    project = survey(directory, {**flags, "max_iterations": 1})
    project.require_no_live_run()
    setup = replace(project.require_setup(), once=True, flags=dict(flags))
    run = _launch(project, setup, headless=headless, as_json=as_json)
    return 0 if run and run.good_once else _exit_code(run)


def run_detached(directory: Path, flags: Mapping[str, Any]) -> int:
    project = survey(directory, flags)
    project.require_no_live_run()
    setup = project.require_setup()
    for why in reasons(setup.not_followed):
        print(plain(f"! {why}"), file=sys.stderr)
    await_start = spawn_engine(setup)
    await_start()
    with suppress(NoLiveRun):  # It had nothing to do, and has ended already.
        send(Store(project.require_repo().state_dir), commands.Detach())
    print("The run goes on in the background. `ralph-tui` attaches; `ralph-tui abort` stops it.")
    return 0


def show_dry_run(directory: Path, flags: Mapping[str, Any]) -> int:
    from ralph_tui.cli.doctor import blocker_lines

    project = survey(directory, flags)
    print_dry_run(project.require_setup())
    if blockers := blocker_lines(project.findings):
        print("", "A run would be refused now:", *blockers, sep="\n", file=sys.stderr)
    return 0


def run_planner(
    directory: Path,
    flags: Mapping[str, Any],
    goal: str,
    source: Path | None = None,
    *,
    headless: bool = False,
    as_json: bool = False,
    commits: bool = False,
) -> int:
    from ralph_tui.project.planning import planning_setup

    project = survey(directory, flags)
    project.require_no_live_run()
    setup = planning_setup(project, goal, source, commits=commits)
    flags = {**flags, "plan": str(setup.plan)}  # for a run started from the dashboard afterwards
    return _exit_code(_launch(project.again(flags), setup, headless=headless, as_json=as_json))


def run_demo(review: int | None, parallel: int | None, *, headless: bool, as_json: bool) -> int:
    from tempfile import TemporaryDirectory

    from ralph_tui.control.abort import abort_and_wait
    from ralph_tui.demo.stage import prepare_demo

    with TemporaryDirectory(prefix="ralph-demo-", ignore_cleanup_errors=True) as temporary:
        directory = Path(temporary, "demo")
        directory.mkdir()
        flags = prepare_demo(directory, _demo_pace(), review)
        if parallel:  # The lanes' worktrees go with the demo, however it ends.
            os.environ["XDG_STATE_HOME"] = str(Path(temporary, "state"))
            flags["parallel"] = parallel
        project = survey(directory, flags)
        store = Store(project.require_repo().state_dir)
        try:
            # The record is deleted with the repo, so there will be nothing to report on.
            run = _start(project, headless=headless, as_json=as_json, mentions_report=False)
        finally:
            if is_locked(store):  # A detached demo would outlive its repo.
                abort_and_wait(store)
    return _exit_code(run)


def _demo_pace() -> float:
    """A factor on the demo's pauses, which tests and screenshots set."""
    try:
        return float(os.environ.get("RALPH_DEMO_PACE", 1))
    except ValueError:
        raise UsageError("RALPH_DEMO_PACE is not a number.", "Unset it.") from None


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1) and os.environ.get("TERM") != "dumb"


def _start(
    project: ProjectSurvey, *, headless: bool, as_json: bool, mentions_report: bool = True
) -> Run | None:
    project.require_no_live_run()
    return _launch(
        project,
        project.require_setup(),
        headless=headless,
        as_json=as_json,
        mentions_report=mentions_report,
    )


def _launch(
    project: ProjectSurvey,
    setup: Setup,
    *,
    headless: bool,
    as_json: bool,
    mentions_report: bool = True,
) -> Run | None:
    if headless or as_json or not has_terminal():
        from ralph_tui.cli.headless import run_headless

        return run_headless(setup, as_json=as_json, mentions_report=mentions_report)
    return _show_dashboard(project, setup, mentions_report=mentions_report)


def _show_dashboard(
    project: ProjectSurvey,
    first_run: Setup | None = None,
    *,
    mentions_report: bool = True,
) -> Run | None:
    """Gives the run that was on the screen when the user left, if any."""
    run = run_dashboard(Launcher(project, spawn_engine, request, first_run))
    if run and os.isatty(1):
        from ralph_tui.cli.log_lines import summary_lines

        print(*summary_lines(run, mentions_report=mentions_report), sep="\n")
    return run


def _exit_code(run: Run | None) -> int:
    if run and run.end:
        return EXIT_CODES[run.end.outcome]
    return 0


def print_dry_run(setup: Setup) -> None:
    from ralph_tui.project.next_launch import next_launch  # Too slow for the first frame.

    upcoming = next_launch(Repo.open(setup.root), setup)
    blocks = ["Dry run: nothing is started or spent."]
    if upcoming.planner_prompt:
        blocks += ["First, the planner is asked for the order:", upcoming.planner_prompt.rstrip()]
    for progress in upcoming.resumed:
        blocks.append(f"First, “{progress.task.title}” goes on from its {progress.stage} stage.")
    if setup.options.check:
        blocks.append("The output of a check that fails at the start is added to the prompt.")
    if doubts := reasons(setup.not_followed):
        blocks.append("\n".join(["Not followed, or guessed:", *(f"! {why}" for why in doubts)]))
    rows = _rows(setup, upcoming.plan, upcoming.launch)
    blocks.append("\n".join(f"{label:<11}{value}" for label, value in rows))
    blocks.append(upcoming.prompt.rstrip())
    print(plain("\n\n".join(blocks)))


def _rows(setup: Setup, plan: Plan | None, launch: Launch) -> Iterator[tuple[str, str]]:
    options = setup.options

    def origin(*keys: str) -> str:
        text = origin_of(setup.origins, *keys)
        return f" [{text}]" if text else ""

    yield "Directory", str(setup.directory)
    if setup.script:
        yield "Script", f"{setup.script}, which is read and never run{origin('script')}"
    if plan:
        counts = f"{len(plan.open_tasks):,} open, {plan.done_count:,} done"
        yield "Plan", f"{setup.plan_name} ({counts}){origin('plan')}"
    else:
        yield "Plan", "none"
    agent_origin = origin(*AGENT_KEYS, "permissions", "sandbox")
    yield "Agent", f"{setup.agent.name}. {setup.allows}{agent_origin}"
    if options.model:
        yield "Model", options.model + origin("model")
    yield "Checks", ("; ".join(options.check) or "none") + origin("check")
    if options.review is not None:
        yield "Review", f"each task, pass mark {options.review}{origin('review')}"
    if options.parallel:
        yield "Lanes", str(options.parallel) + origin("parallel")
    limit = plural(options.max_iterations, "iteration") if options.max_iterations else "none"
    yield "Limit", limit + origin("max_iterations")
    if budgets := budget_texts(options):
        yield "Budget", ", ".join(budgets) + origin(*BUDGET_KEYS)
    if plan and (notice := limit_notice(options.max_iterations, len(plan.waiting))):
        yield "Note", notice
    yield "Command", shlex.join(launch.argv)
    how = ", on stdin" if launch.prompt_on_stdin else ""
    yield "Prompt", f"{setup.prompt_source}{how}{origin('prompt')}:"
