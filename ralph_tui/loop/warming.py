"""What comes before a work tree's first agent: the services, and a baseline of the checks."""

from ralph_tui.loop.checks import baseline
from ralph_tui.loop.context import Context
from ralph_tui.loop.workspace import Workspace
from ralph_tui.repo.diff import changed_files


def warm_up(context: Context, workspace: Workspace) -> None:
    _start_services(context, workspace)
    options = context.setup.options
    if not (options.parallel and options.setup):  # Else it is taken where the setup has run.
        baseline(context, workspace)


def _start_services(context: Context, workspace: Workspace) -> None:
    """The files that a service writes as it starts, such as its log, are no agent's work."""
    if context.setup.options.service:
        before = workspace.look().snapshot.tree
        context.services.keep_up()
        workspace.forget()
        written = changed_files(workspace.repo, before, workspace.look().snapshot.tree)
        is_work, litter = workspace.is_work, {change.path for change in written}
        workspace.is_work = lambda path: is_work(path) and path not in litter
