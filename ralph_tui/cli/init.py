"""`ralph-tui init`: asks, creates what is missing, and shows what a run would do."""

import os
import shlex
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from ralph_tui.cli.dry_run import print_dry_run
from ralph_tui.cli.planning import run_planner
from ralph_tui.cli.running import refuse_if_live
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo
from ralph_tui.project.discover import discover
from ralph_tui.project.init_plan import STEP_NAMES, Offers, Step
from ralph_tui.project.preflight import examine
from ralph_tui.project.scaffold import Said, scaffold
from ralph_tui.project.survey import Site, survey
from ralph_tui.text import one_line

_GLYPHS = {"found": "✓", "offer": "+", "lacking": "·"}


def init(arguments: Namespace) -> int:
    if not arguments.yes and not (os.isatty(0) and os.isatty(1)):
        raise UsageError(
            "`init` asks questions, and there is no terminal.", "Add --yes to take every offer."
        )
    site = survey(arguments.directory, arguments.flags)
    if site.repo:
        refuse_if_live(site.repo)
    offers = Offers(site, goal=arguments.goal or "")
    try:
        offers = _take_all(offers) if arguments.yes else _interview(offers)
    except (EOFError, KeyboardInterrupt):
        print("\nStopped. Nothing was changed.")
        return 130
    spends, commits_plan = offers.spends, offers.commits_plan
    flags = offers.saved | {"plan": site.plan_name}
    print()
    if not say(scaffold(offers)) and not spends:
        print("Nothing was changed.")
    plan = partial(run_planner, headless=True, commits=commits_plan)
    if spends and (exit_code := plan(site.root, flags, offers.goal)):
        print(f"\nThe rest is set up. To try the plan again: {_plan_command(offers)}")
        return exit_code
    _finish(offers)
    return 0


def say(happenings: Iterable[Said]) -> int:
    """Gives how many went well."""
    count = 0
    for went_well, text in happenings:
        print("✓" if went_well else "!", one_line(text, 1000), flush=True)
        count += went_well
    return count


def _take_all(offers: Offers) -> Offers:
    offers = replace(offers, declined=frozenset({"identity"}))  # It cannot be guessed.
    for step in offers.steps():
        is_skipped = step.state == "offer" and step.name in offers.declined
        print(_line(Step(step.name, "lacking", "git has none") if is_skipped else step))
    return offers


def _interview(offers: Offers) -> Offers:
    """Every question comes before the first change, so that stopping leaves nothing half made."""
    site = offers.site
    with suppress(ImportError):
        import readline  # noqa: F401 - gives input() its line editing
    if not (site.has_tasks or site.has_specs or offers.goal):
        print("What do you want to build? One sentence, or nothing to write the tasks yourself.")
        offers = replace(offers, goal=input("Goal: "))
        print()
    for name in STEP_NAMES:
        if name == "agent" and offers.agent_is_open and len(site.agents) > 1:
            offers = replace(offers, agent_name=_pick_agent(site))
        step = offers.step(name)
        if step.state != "offer":
            print(_line(step))
        elif not _confirm(_line(step)):
            offers = replace(offers, declined=offers.declined | {name})
            if name == "repo":
                break
        elif name == "identity":
            offers = replace(offers, author=(_ask("Name"), _ask("Email")))
    return offers


def _line(step: Step) -> str:
    return f"{_GLYPHS[step.state]} {step.name:<9} {one_line(step.detail, 500)}"


def _confirm(offer: str) -> bool:
    while (answer := input(f"{offer}? [Y/n] ").strip().lower()) not in ("", "y", "yes", "n", "no"):
        print("Answer y or n.")
    return not answer.startswith("n")


def _ask(what: str) -> str:
    while not (answer := one_line(input(f"{'':12}{what}: "))):
        pass
    return answer


def _pick_agent(site: Site) -> str:
    first, question = site.agents[0], f"? {'agent':<9} {', '.join(site.agents)}?"
    while (name := input(f"{question} [{first}] ").strip().lower() or first) not in site.agents:
        print("Type one of those names.")
    return name


def _finish(offers: Offers) -> None:
    """From the disk alone, as a bare `run` will see it."""
    root = offers.site.root
    with suppress(RalphError):  # The list below gives the cause.
        setup = discover(Repo.open(root), {}).setup
        print()
        print_dry_run(setup)
    items = examine(root, {})
    remains = [
        f"{item.name}: {item.detail} {item.hint}"
        for item in items
        if item.blocks or (item.name, item.status) == ("identity", "missing")
    ]
    with suppress(RalphError):
        site = survey(root, {})
        if site.plan and not site.has_tasks:
            remains = [line for line in remains if not line.lower().startswith("plan")]
            remains.append(
                f"plan: {site.plan_name} has no tasks yet. Write some there, "
                f"or have the agent do it: {_plan_command(offers)}"
            )
    print()
    if offers.goal.strip() and offers.site.has_tasks:
        print(f"The plan has tasks, so the goal was not used. To add it: {_plan_command(offers)}")
    for item in items:
        if (item.name, item.status) == ("tree", "warning"):
            say([(False, f"{item.detail}. {item.hint}")])
    if remains:
        print("What remains before a run:")
        say((False, line) for line in remains)
    else:
        print("Ready. `ralph-tui` opens the dashboard; `ralph-tui run` starts at once.")


def _plan_command(offers: Offers) -> str:
    goal = one_line(offers.goal, 1000) or ("" if offers.site.has_specs else "your goal")
    return shlex.join(["ralph-tui", "plan", *([goal] if goal else [])])
