"""What comes before a work tree's first agent: the services, and a baseline of the checks."""

from ralph_tui.engine.checks import baseline
from ralph_tui.engine.context import Context
from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.diff import changed_files


def warm_up(context: Context, worktree: Worktree) -> None:
    _start_services(context, worktree)
    options = context.setup.options
    if not (options.parallel and options.setup):  # Else it is taken where the setup has run.
        baseline(context, worktree)


def _start_services(context: Context, worktree: Worktree) -> None:
    """The files that a service writes as it starts, such as its log, are no agent's work."""
    if context.setup.options.service:
        before = worktree.look().snapshot.tree
        context.services.keep_up()
        worktree.forget()
        written = changed_files(worktree.repo, before, worktree.look().snapshot.tree)
        is_work, litter = worktree.is_work, {change.path for change in written}
        worktree.is_work = lambda path: is_work(path) and path not in litter
