"""What happens next, as a table."""

import pytest
from msgspec.structs import replace

from ralph_tui.agents.entries import Failure, Usage
from ralph_tui.config.options import Options
from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import fold_all
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.ending import End
from ralph_tui.rules.schedule import (
    Backlog,
    Busy,
    Conditions,
    Pause,
    Skip,
    Start,
    Wait,
    Work,
    next_step,
)
from ralph_tui.rules.skipping import StuckTask

MODES = {"plain": {}, "gate": {"review": 75}, "lanes": {"parallel": 2}}
CART, TAX = ev.TaskRef("cart", "Cart"), ev.TaskRef("tax", "Tax")
PLAN = Plan(None, "markdown", (Task("cart", "Cart", False), Task("tax", "Tax", False)))
BUILD, REVIEW, MERGE = (Work(kind, CART) for kind in ("build", "review", "merge"))
OTHER_LANE = (Busy(Work("build", TAX, lane=2), after=1),)
COMPLETE = End("complete", "No task is open.")
PAUSE = ev.PauseRequested()


def built(number=1, cost=None, failure=None):
    ended = ev.IterationEnded(
        number=number, verdict="idle", usage=Usage(cost_usd=cost), failure=failure
    )
    return [ev.IterationStarted(number=number, task=CART), ended]


def stuck(kind="no-progress", failure=None):
    alert = ev.Alert(kind, "stuck", "It is stuck.", "")
    return [*built(failure=failure and Failure(failure, "")), ev.AlertRaised(number=1, alert=alert)]


def skipped(count):
    return [ev.TaskSkipped(task=TAX)] * count


def decide(mode, events=(), ready=(BUILD,), headless=True, options=None, ending=None, **conditions):
    options = Options(**{**MODES[mode], **(options or {})})
    started = ev.RunStarted(
        run=1,
        headless=headless,
        max_iterations=options.max_iterations,
        max_cost=options.max_cost,
        max_time=options.max_time,
    )
    run = fold_all([replace(started, parallel=options.parallel), *events])
    tasks = (StuckTask(CART, run.iterations),) if run.stuck else ()
    backlog = Backlog(ready=ready, stuck=tasks, ending=ending, plan=PLAN)
    step = next_step(run, options, backlog, Conditions(now=100, **conditions))
    return ("skip", step.stuck.task) if isinstance(step, Skip) else step


SKIP = {"on_stuck": "skip"}
ONE = {"max_iterations": 1}
STUCK = End("stuck", "It is stuck.")
AT_LIMIT = End("limit", "The limit of 1 iteration is reached.")
NO_MONEY = End("limit", "The budget of $1.00 is used up.")
BREAKPOINT = Pause("breakpoint before “Cart”", CART)

IN_EVERY_MODE = {
    "work that is ready starts": ({}, Start(BUILD)),
    "with no work the run ends": ({"ready": (), "ending": COMPLETE}, COMPLETE),
    "an abort comes before all": ({"events": stuck(), "aborted": "Stop."}, End("aborted", "Stop.")),
    "an abort waits for busy work": ({"aborted": "Stop.", "busy": OTHER_LANE}, Wait()),
    "finishing starts nothing": ({"finishing": "Quit."}, End("aborted", "Quit.")),
    "complete beats finishing": ({"ready": (), "ending": COMPLETE, "finishing": "Quit."}, COMPLETE),
    "complete beats the limit": (
        {"events": built(), "options": ONE, "ready": (), "ending": COMPLETE},
        COMPLETE,
    ),
    "the limit stops a build": ({"events": built(), "options": ONE}, AT_LIMIT),
    "the limit beats a pause": ({"events": [*built(), PAUSE], "options": ONE}, AT_LIMIT),
    "the limit spares a review": (
        {"events": built(), "options": ONE, "ready": (BUILD, REVIEW)},
        Start(REVIEW),
    ),
    "a build about to begin counts": ({"options": ONE, "busy": OTHER_LANE}, Wait()),
    "a limit after a skip is stuck": (
        {"events": [*built(), *skipped(1)], "options": ONE},
        End("stuck", f"{AT_LIMIT.reason} Skipped: “Tax”."),
    ),
    "money stops a review": (
        {"events": built(cost=1), "options": {"max_cost": 1}, "ready": (REVIEW,)},
        NO_MONEY,
    ),
    "money spares a merge": (
        {"events": built(cost=1), "options": {"max_cost": 1}, "ready": (MERGE,)},
        Start(MERGE),
    ),
    "a pause pauses": ({"events": [PAUSE]}, Pause()),
    "a pause waits for busy work": ({"events": [PAUSE], "busy": OTHER_LANE}, Wait()),
    "a step starts one round": ({"events": [PAUSE], "just_resumed": True}, Start(BUILD)),
    "a breakpoint pauses": (
        {"events": [ev.BreakpointSet(task=CART)], "just_resumed": True},
        BREAKPOINT,
    ),
    "another task's does not": ({"events": [ev.BreakpointSet(task=TAX)]}, Start(BUILD)),
    "pause-after pauses": (
        {"events": built(), "options": {"pause_after": 1}},
        Pause("after 1 iteration, as you asked"),
    ),
    "but only once": (
        {"events": built(), "options": {"pause_after": 1}, "paused_after": True},
        Start(BUILD),
    ),
    "no delay before the first": ({"options": {"delay": 5}}, Start(BUILD)),
    "a delay between builds": ({"events": built(), "options": {"delay": 5}}, Wait(BUILD, 5)),
    "none before a review": (
        {"events": built(), "options": {"delay": 5}, "ready": (REVIEW,)},
        Start(REVIEW),
    ),
    "one delay is enough": (
        {"events": built(), "options": {"delay": 5}, "delayed_lanes": {0}},
        Start(BUILD),
    ),
    "a usage limit is shared": (
        {"events": [ev.WaitStarted(until=200, reason="")], "busy": OTHER_LANE},
        Wait(),
    ),
    "stuck ends a headless run": ({"events": stuck(), "ready": ()}, STUCK),
    "stuck pauses a watched one": (
        {"events": stuck(), "ready": (), "headless": False},
        Pause("stuck", stuck=True),
    ),
    "a stuck task is skipped": ({"events": stuck(), "options": SKIP}, ("skip", CART)),
    "not when finishing": ({"events": stuck(), "options": SKIP, "finishing": "Quit."}, STUCK),
    "three skips at most": (
        {"events": [*skipped(3), *stuck()], "options": SKIP, "ready": ()},
        End("stuck", "It is stuck. Skipped: “Tax”, “Tax”, “Tax”."),
    ),
    **{
        f"{kind} stops it all": ({"events": stuck(kind), "options": SKIP}, STUCK)
        for kind in ("plan-changed", "empty-tick")
    },
    **{
        f"{failure} stops it all": (
            {"events": stuck("agent-error", failure), "options": SKIP},
            STUCK,
        )
        for failure in ("auth", "billing", "overloaded")
    },
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("row", IN_EVERY_MODE)
def test_every_mode(mode, row):
    given, expected = IN_EVERY_MODE[row]
    assert decide(mode, **given) == expected


@pytest.mark.parametrize(
    ("mode", "expected"), [("plain", STUCK), ("gate", STUCK), ("lanes", Start(BUILD))]
)
def test_only_lanes_go_on_beside_a_stuck_task(mode, expected):
    assert decide(mode, stuck()) == expected


@pytest.mark.parametrize(("review", "expected"), [(None, Start(MERGE)), (75, Pause())])
def test_a_pause_holds_a_merge_only_if_there_is_a_review_to_read(review, expected):
    assert decide("lanes", [PAUSE], ready=(MERGE,), options={"review": review}) == expected
