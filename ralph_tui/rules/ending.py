"""When a run stops, and as what."""

from msgspec import Struct

from ralph_tui.journal.events import Outcome
from ralph_tui.journal.state import Run
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules import budget
from ralph_tui.rules.queries import not_skipped
from ralph_tui.text import plural


class Ending(Struct, frozen=True):
    outcome: Outcome
    reason: str


class PlanStatus(Struct, frozen=True):
    """How the plan stands now."""

    expected: bool  # the run has a plan, even if it cannot be read now
    plan: Plan | None
    may_stay_open: frozenset[str] = frozenset()  # keys set aside at the start, or by the user
    error: str = ""

    @property
    def required(self) -> list[Task]:
        """The open tasks that even a sentinel cannot leave open."""
        open_tasks = self.plan.open_tasks if self.plan else []
        return [task for task in open_tasks if not (task.aside and task.key in self.may_stay_open)]


def completion(standing: PlanStatus, claimed: bool) -> str:
    """Why the work is complete, or nothing when it is not."""
    plan = standing.plan
    if not standing.expected:
        return "The agent gave the sentinel." if claimed else ""
    if plan is None or not plan.tasks:
        return ""
    if not plan.open_tasks:
        return f"No task is open ({len(plan.tasks):,} done)."
    if claimed and not standing.required:
        return f"Only {plural(len(plan.open_tasks), 'task')} set aside in the plan stayed open."
    return ""


def ending(run: Run, standing: PlanStatus, checks_pass: bool, now: float) -> Ending | None:
    if run.stuck:
        return _stuck(run, standing, run.stuck[0].evidence)
    last = run.iterations[-1].end if run.iterations else None
    if checks_pass and (reason := completion(standing, claimed=bool(last and last.claimed))):
        return Ending("complete", reason)
    limit = limit_reached(run, now)
    if _still_skipped(run, standing) and (limit or not not_skipped(run, standing.required)):
        return _stuck(run, standing, limit or "No other task is left.")
    return Ending("limit", limit) if limit else None


def limit_reached(run: Run, now: float) -> str:
    if reason := budget.spent(run, now):
        return reason
    if budget.agent_kept_it(run):
        return budget.cost_reason(run)
    if 0 < run.max_iterations <= run.builds:
        return f"The limit of {plural(run.max_iterations, 'iteration')} is reached."
    return ""


def limit_notice(max_iterations: int, open_tasks: int, headless: bool = True) -> str:
    if not 0 < max_iterations < open_tasks:
        return ""
    hint = "Raise it with -n, or lift it with -n 0." if headless else "Raise it with +."
    limit = plural(max_iterations, "iteration")
    return f"The limit of {limit} is below the {open_tasks:,} open tasks. {hint}"


def _stuck(run: Run, standing: PlanStatus, reason: str) -> Ending:
    skipped = ", ".join(f"“{title}”" for title in _still_skipped(run, standing))
    return Ending("stuck", f"{reason} Skipped: {skipped}." if skipped else reason)


def _still_skipped(run: Run, standing: PlanStatus) -> list[str]:
    open_keys = {task.key for task in standing.plan.open_tasks} if standing.plan else set()
    return [skip.task.title for skip in run.skipped if skip.task.key in open_keys]
