"""The engine: holds the lock, journals one run from start to end, and takes commands."""

import _thread
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from msgspec import Struct

from ralph_tui.config.sandbox import sandbox_doubts
from ralph_tui.config.setup import Setup
from ralph_tui.engine.commands import live_desk, live_handlers
from ralph_tui.engine.context import Context
from ralph_tui.engine.controls import Controls
from ralph_tui.engine.drivers import driver_for
from ralph_tui.engine.iteration import task_ref
from ralph_tui.engine.notifier import ChangeNotifier
from ralph_tui.engine.notify import notify
from ralph_tui.engine.opening import run_started, tracks_left, wishes_left
from ralph_tui.engine.recovery import recover
from ralph_tui.engine.server import Server, Watchers
from ralph_tui.engine.state_dir_guard import StateDirGuard
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Journal, read_run
from ralph_tui.journal.lock import locked
from ralph_tui.journal.state import Iteration
from ralph_tui.journal.store import Store
from ralph_tui.process.keeper_client import Keeper, crash_snapshot_command
from ralph_tui.rules.ending import Ending, limit_notice

_LEFT_OPEN_LISTED = 100


class Engine(Struct, frozen=True):
    context: Context
    worktree: Worktree
    watchers: Watchers
    guard: StateDirGuard

    def run(self) -> None:
        """Drive the run, and journal its end whatever happens."""
        context, end = self.context, Ending("error", "The engine failed unexpectedly.")
        left: tuple[ev.TaskRef, ...] = ()
        try:
            end = driver_for(context.setup)(context, self.worktree)
            if not context.setup.planning and (plan := self.worktree.look().last_good_plan):
                left = tuple(map(task_ref, plan.open_tasks[:_LEFT_OPEN_LISTED]))
        except RalphError as error:
            end = Ending("error", str(error))
        except OSError as error:
            end = Ending("error", str(disk_error(error)))
        finally:
            context.services.close()
            self.worktree.keeper.close()
            if end.outcome in ("aborted", "error") and (loss := self.guard.loss()):
                end = Ending("error", loss)
            unfinished = [self._cut(it, end.reason) for it in context.journal.run.open_iterations]
            self.guard.close()
            ended = ev.RunEnded(outcome=end.outcome, reason=end.reason, left_open=left)
            try:
                context.journal.record(*unfinished, ended)
            finally:
                context.finish_errands()
            context.journal.sync()
        if self.guard.repo_is_gone:  # No watcher can find the journal to read why.
            raise RalphError(self.guard.loss())

    def _cut(self, it: Iteration, why: str) -> ev.IterationEnded:
        # Git must not run on what a confined agent left until the sandbox has tidied it.
        found = None if self.context.setup.options.sandbox else self.guard.last_look(it, why)
        return found or ev.IterationEnded(number=it.number, verdict="aborted", why=why)


@contextmanager
def open_engine(setup: Setup, *, headless: bool, step: bool = False) -> Iterator[Engine]:
    """Inside, the run is journalled and takes commands, and nothing has been spent yet."""
    repo = Repo.open(setup.root)
    store, notifier = Store(repo.state_dir), ChangeNotifier()
    try:
        with ExitStack() as stack:
            stack.callback(notifier.close)  # Last, so that a watcher finds the lock free.
            keepers_lock = stack.enter_context(locked(store))
            keeper = stack.enter_context(
                closing(Keeper(keepers_lock, crash_snapshot_command(repo.root, store.path)))
            )
            server = stack.enter_context(closing(Server(store, notifier)))
            earlier, folders = read_run(recover(repo)), store.folders()
            run_id = folders[-1].id + 1 if folders else 1
            worktree = Worktree(setup, repo, keeper)
            if setup.options.sandbox:
                stack.enter_context(closing(worktree.sandbox)).prove()
            started = run_started(worktree, run_id, earlier, headless)
            journal = stack.enter_context(closing(Journal(store.folder(run_id), notifier.beat)))
            context = Context(setup, worktree, journal, notifier, keepers_lock, earlier)
            _handle_signals(context.controls)
            guard = stack.enter_context(
                closing(StateDirGuard(repo, journal, context.controls.abort))
            )
            journal.record(
                started,
                *wishes_left(earlier),
                *tracks_left(earlier, repo),
                *([ev.PauseRequested()] if step else []),
            )
            if setup.options.max_iterations != 1:
                open_tasks = len(worktree.look().standing.required)
                context.notice(limit_notice(setup.options.max_iterations, open_tasks, headless))
            for doubt in sandbox_doubts(setup.options, repo.root):
                context.notice(doubt)
            deserted = "The dashboard closed without detaching."
            watchers = Watchers(lambda: headless or context.controls.finish(deserted))
            desk = live_desk(context, worktree)
            server.serve({**live_handlers(context, watchers), **desk.handlers}, watchers)
            yield Engine(context, worktree, watchers, guard)
    except OSError as error:
        raise disk_error(error) from error
    _call_back(context)  # With the lock free, so that the hook can start another run.


def _call_back(context: Context) -> None:
    run, end = context.run, context.run.end
    if not end or end.outcome == "aborted" or (run.stuck and run.stuck == context.announced_stuck):
        return
    if complaint := notify(context.setup, context.journal.folder, run, end.outcome, end.reason):
        with suppress(OSError):
            print(f"ralph-tui: {complaint}", file=sys.stderr)


def disk_error(error: OSError) -> RalphError:
    where = f" ({error.filename})" if error.filename else ""
    return RalphError(
        f"Cannot record the run: {error.strerror or error}{where}.",
        "Check free space and permissions, then start again.",
    )


def _handle_signals(controls: Controls) -> None:
    def on(number: signal.Signals, act: Callable[[str], str], why: str) -> None:
        # A handler can interrupt the holder of any lock, so it acts on a thread of its own.
        with suppress(ValueError):  # Only the main thread may set one.
            signal.signal(number, lambda *_: _thread.start_new_thread(act, (why,)))

    on(signal.SIGINT, controls.abort, "You aborted it.")
    on(signal.SIGTERM, controls.abort, "The engine was told to terminate.")
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        on(signal.SIGHUP, controls.finish, "The terminal closed.")
