"""The engine: holds the lock, journals one run from start to end, and takes commands."""

import _thread
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from ralph_tui.config.sandbox import sandbox_doubts
from ralph_tui.config.setup import Setup
from ralph_tui.engine.commands import LiveCommands
from ralph_tui.engine.controls import Controls
from ralph_tui.engine.iteration import IterationRunner
from ralph_tui.engine.jobs import JobRunner, open_keeper, open_sandbox
from ralph_tui.engine.notify import notify
from ralph_tui.engine.recovery import recover
from ralph_tui.engine.scheduler import Mode, Scheduler
from ralph_tui.engine.server import ChangeNotifier, Server, Watchers
from ralph_tui.engine.services import Services
from ralph_tui.engine.snapshot_pins import SnapshotPins
from ralph_tui.engine.state_dir_guard import StateDirGuard
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.journal.state import Iteration
from ralph_tui.journal.store import Store, locked
from ralph_tui.journal.user_files import UserFiles
from ralph_tui.project.next_launch import opening_events
from ralph_tui.project.work_tree import obstacle
from ralph_tui.rules.ending import End, limit_notice

_LEFT_OPEN_LISTED = 100


class Engine:
    """A run that has been journalled as started. `open_engine` makes one."""

    def __init__(self, jobs: JobRunner, previous: PreviousRun, keepers_lock: int) -> None:
        self.jobs = jobs
        self.journal = jobs.journal
        self.notifier = jobs.notifier
        self.watchers = Watchers(self._on_disconnected)
        self._worktree = jobs.worktree
        self._previous = previous
        self._keepers_lock = keepers_lock
        self._services = Services(jobs.worktree.setup, jobs.journal, jobs.controls, keepers_lock)
        self._pins = SnapshotPins(jobs.worktree.repo, jobs.journal)
        self._guard = StateDirGuard(jobs.worktree.repo, jobs.journal, jobs.controls.abort)
        self._scheduler: Scheduler | None = None

    def run(self) -> None:
        """Runs the loop, and journals its end whatever happens."""
        end = End("error", "The engine failed unexpectedly.")
        left_open: tuple[ev.TaskRef, ...] = ()
        try:
            if refusal := obstacle(self._worktree.repo, self._worktree.setup, self._previous):
                raise refusal
            self._scheduler = Scheduler(self._mode())
            end = self._scheduler.run()
            left_open = self._open_tasks()
        except RalphError as error:
            end = End("error", str(error))
        except OSError as error:
            end = End("error", str(disk_error(error)))
        finally:
            self._record_end(end, left_open)
        if self._guard.repo_is_gone:  # No watcher can find the journal to read why.
            raise RalphError(self._guard.loss() or "")

    def close(self) -> None:
        self._guard.close()

    def notify_end(self) -> None:
        run = self.journal.run
        already_told = run.stuck and self._scheduler and run.stuck == self._scheduler.announced
        if run.end is None or run.end.outcome == "aborted" or already_told:
            return
        setup, folder = self._worktree.setup, self.journal.folder
        if complaint := notify(setup, folder, run, run.end.outcome, run.end.reason):
            with suppress(OSError):
                print(f"ralph-tui: {complaint}", file=sys.stderr)

    def _mode(self) -> Mode:
        """Each is imported only when it is used, to start the first agent sooner."""
        setup = self._worktree.setup
        runner = IterationRunner(self.jobs, self._services, self._pins, self._previous)
        if setup.planning:
            from ralph_tui.engine.modes.planner import PlannerMode

            return PlannerMode(runner, setup.planning)
        if setup.options.parallel:
            from ralph_tui.engine.modes.lanes import LanesMode

            return LanesMode(runner, self._previous, self._keepers_lock)
        if setup.options.review is not None:
            from ralph_tui.engine.modes.gate import GateMode

            return GateMode(runner, self._previous)
        from ralph_tui.engine.modes.plain import PlainMode

        return PlainMode(runner)

    def _open_tasks(self) -> tuple[ev.TaskRef, ...]:
        plan = self._worktree.state().last_good_plan
        if plan is None or self._worktree.setup.planning:
            return ()
        return tuple(map(ev.TaskRef.of, plan.open_tasks[:_LEFT_OPEN_LISTED]))

    def _record_end(self, end: End, left_open: tuple[ev.TaskRef, ...]) -> None:
        self._services.close()
        self.jobs.stop()
        if end.outcome in ("aborted", "error") and (loss := self._guard.loss()):
            end = End("error", loss)
        unfinished = [self._cut_short(old, end.reason) for old in self.journal.run.open_iterations]
        self._guard.close()
        ended = ev.RunEnded(outcome=end.outcome, reason=end.reason, left_open=left_open)
        try:
            self.journal.record(*unfinished, ended)
        finally:
            self._pins.wait()
            if self._scheduler:
                self._scheduler.wait_for_notifications()
        self.journal.sync()

    def _cut_short(self, iteration: Iteration, why: str) -> ev.IterationEnded:
        """The end of an iteration that an error interrupted."""
        # Git must not run on what a confined agent left until the sandbox has tidied it.
        confined = self._worktree.setup.options.sandbox
        if not confined and (ended := self._guard.crash_snapshot(iteration, why)):
            return ended
        return ev.IterationEnded(number=iteration.number, verdict="aborted", why=why)

    def _on_disconnected(self) -> None:
        if not self.journal.run.start.headless:
            self.jobs.controls.finish("The dashboard closed without detaching.")


@contextmanager
def open_engine(setup: Setup, *, headless: bool, step: bool = False) -> Iterator[Engine]:
    """Inside, the run is journalled and takes commands, and nothing has been spent yet."""
    repo = Repo.open(setup.root)
    store, notifier = Store(repo.state_dir), ChangeNotifier()
    try:
        with ExitStack() as stack:
            stack.callback(notifier.close)  # Last, so that a watcher finds the lock free.
            keepers_lock = stack.enter_context(locked(store))
            keeper = stack.enter_context(closing(open_keeper(repo.root, store.path, keepers_lock)))
            server = stack.enter_context(closing(Server(store, notifier)))
            recover(repo)
            previous = PreviousRun.read(repo)
            worktree = Worktree(setup, repo, UserFiles.find(repo, previous))
            if sandbox := open_sandbox(worktree):
                stack.enter_context(closing(sandbox)).prove()
            events = opening_events(repo, setup, worktree.state().plan, previous, headless=headless)
            if step:
                events.append(ev.PauseRequested())

            journal = Journal(store.folder(store.next_run()), notifier.notify)
            stack.callback(journal.close)
            worktree.user_files.write(journal.folder)
            controls = Controls(journal)
            _handle_signals(controls)
            jobs = JobRunner(journal, controls, notifier, worktree, keeper, sandbox)
            engine = stack.enter_context(closing(Engine(jobs, previous, keepers_lock)))
            journal.record(*events)
            _give_opening_notices(journal, worktree)
            server.serve(LiveCommands(jobs, engine.watchers).carry_out, engine.watchers)
            yield engine
    except OSError as error:
        raise disk_error(error) from error
    engine.notify_end()  # With the lock free, so that the hook can start another run.


def disk_error(error: OSError) -> RalphError:
    where = f" ({error.filename})" if error.filename else ""
    return RalphError(
        f"Cannot record the run: {error.strerror or error}{where}.",
        "Check free space and permissions, then start again.",
    )


def _give_opening_notices(journal: Journal, worktree: Worktree) -> None:
    options = worktree.setup.options
    if options.max_iterations != 1:  # A single iteration is meant to leave tasks open.
        open_tasks = len(worktree.state().plan_status.required)
        if text := limit_notice(options.max_iterations, open_tasks, journal.run.start.headless):
            journal.record(ev.Noticed(text=text, about_limit=True))
    for doubt in sandbox_doubts(options, worktree.repo.root):
        journal.notice(doubt)


def _handle_signals(controls: Controls) -> None:
    def on(number: signal.Signals, act: Callable[[str], str], why: str) -> None:
        # A handler can interrupt the holder of any lock, so it acts on a thread of its own.
        with suppress(ValueError):  # Only the main thread may set one.
            signal.signal(number, lambda *_: _thread.start_new_thread(act, (why,)))

    on(signal.SIGINT, controls.abort, "You aborted it.")
    on(signal.SIGTERM, controls.abort, "The engine was told to terminate.")
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        on(signal.SIGHUP, controls.finish, "The terminal closed.")
