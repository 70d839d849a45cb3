"""The engine: holds the lock, journals one run from start to end, and takes commands."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from pathlib import Path

from ralph_tui.config.sandbox import sandbox_doubts
from ralph_tui.config.setup import Setup
from ralph_tui.engine.commands import LiveCommands
from ralph_tui.engine.controls import ABORTED_BY_USER, Controls
from ralph_tui.engine.dispatcher import Dispatcher
from ralph_tui.engine.iteration import IterationRunner
from ralph_tui.engine.jobs import JobRunner, open_keeper, open_sandbox
from ralph_tui.engine.notify import notify
from ralph_tui.engine.plan_location import PlanLocation
from ralph_tui.engine.recovery import loss_alerts, recover
from ralph_tui.engine.scheduler import Mode, Scheduler
from ralph_tui.engine.server import ChangeNotifier, Server, Watchers
from ralph_tui.engine.services import Services
from ralph_tui.engine.settings import LiveSettings
from ralph_tui.engine.snapshot_pins import SnapshotPins
from ralph_tui.engine.state_dir_guard import StateDirGuard
from ralph_tui.engine.tracker_feed import TrackerFeed
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import AbortedAtStart, RalphError
from ralph_tui.git.filters import without_filters
from ralph_tui.git.interrupt import GitCommands, GitInterrupted
from ralph_tui.git.repo import Repo
from ralph_tui.git.version import require_supported_git
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.journal.registry import registered
from ralph_tui.journal.settings import remember_settings
from ralph_tui.journal.state import Iteration
from ralph_tui.journal.store import Store, locked
from ralph_tui.journal.user_files import UserFiles
from ralph_tui.plans.model import Task
from ralph_tui.process.awake import KeepAwake
from ralph_tui.process.survivors import still_running
from ralph_tui.project.next_launch import opening_events
from ralph_tui.project.work_tree import obstacle
from ralph_tui.rules.ending import End, limit_notice
from ralph_tui.scripts.model import reasons
from ralph_tui.text import listed, one_line

_LEFT_OPEN_LISTED = 100
_AT_WORK = ("running", "pausing", "waiting")  # A wait must end on time, so it counts.


class Engine:
    """A run that has been journalled as started. `open_engine` makes one."""

    def __init__(
        self, jobs: JobRunner, previous: PreviousRun, keepers_lock: int, watchers: Watchers
    ) -> None:
        self.jobs = jobs
        self.journal = jobs.journal
        self.notifier = jobs.notifier
        self.watchers = watchers
        self.settings = LiveSettings(jobs)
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
        open_tasks: list[Task] = []
        try:
            worktree = self._worktree
            if refusal := obstacle(
                worktree.repo, worktree.setup, self._previous, worktree.state().plan
            ):
                raise refusal
            self._scheduler = Scheduler(self._mode(), self.settings, self.watchers.are_present)
            end = self._scheduler.run()
            open_tasks = self._open_tasks()
        except GitInterrupted:
            end = End("aborted", self.jobs.controls.aborted or ABORTED_BY_USER)
        except RalphError as error:
            end = End("error", str(error))
        except OSError as error:
            end = End("error", str(disk_error(error)))
        finally:
            self._record_end(end, open_tasks)
        if self._guard.repo_is_gone:  # No watcher can find the journal to read why.
            raise RalphError(self._guard.loss() or "")

    def close(self) -> None:
        self.settings.close()
        self._guard.close()

    def notify_end(self) -> None:
        run = self.journal.run
        if run.end is None or run.end.outcome == "aborted":
            return
        if self._scheduler and self._scheduler.has_announced(run.stuck, run.end.reason):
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

    def _open_tasks(self) -> list[Task]:
        plan = self._worktree.state().last_good_plan
        if plan is None or self._worktree.setup.planning:
            return []
        return plan.open_tasks

    def _record_end(self, end: End, open_tasks: Sequence[Task]) -> None:
        self.settings.close()
        self._services.close()
        self.jobs.stop()
        if end.outcome in ("aborted", "error") and (loss := self._guard.loss()):
            end = End("error", loss)
        unfinished = [self._cut_short(old, end.reason) for old in self.journal.run.open_iterations]
        alerts = loss_alerts(self.journal.folder, self.journal.run, unfinished)
        self._guard.close()
        if end.outcome == "aborted":  # It is true only once nothing runs.
            self._await_background_work()
        survivors = self.jobs.controls.survivors()
        if survivors and end.outcome == "aborted":
            end = End("error", f"The abort could not stop everything. {still_running(survivors)}")
        elif survivors:
            end = End(end.outcome, f"{end.reason} {still_running(survivors)}".strip())
        if (feed := self._worktree.feed) and feed.to_close:
            keys = one_line(listed(sorted(feed.to_close), 10), 300)
            end = End(end.outcome, f"{end.reason} Merged, and still open in the tracker: {keys}.")
        ended = ev.RunEnded(
            outcome=end.outcome,
            reason=end.reason,
            left_open=tuple(map(ev.TaskRef.of, open_tasks[:_LEFT_OPEN_LISTED])),
            skipped=tuple(ev.TaskRef.of(task) for task in open_tasks if task.aside == "skipped"),
            left_running=tuple(survivor.pid for survivor in survivors),
        )
        try:
            self.journal.record(*unfinished, *alerts, ended)
        finally:
            self._await_background_work()
        self.journal.sync()
        if end.outcome != "aborted":
            self._pins.pack_now()

    def _await_background_work(self) -> None:
        self._pins.wait()
        if self._scheduler:
            self._scheduler.wait_for_notifications()

    def _cut_short(self, iteration: Iteration, why: str) -> ev.IterationEnded:
        """The end of an iteration that an error, or an abort of our own git, interrupted."""
        # Git must not run on what a confined agent left until the sandbox has tidied it.
        confined = self._worktree.setup.options.sandbox
        if not confined:
            with suppress(GitInterrupted, RalphError), self._filters_off_if_git_hung(iteration):
                if ended := self._guard.crash_snapshot(iteration, why):
                    return ended
        return ev.IterationEnded(number=iteration.number, verdict="aborted", why=why)

    def _filters_off_if_git_hung(self, iteration: Iteration) -> AbstractContextManager[None]:
        if self.jobs.controls.git.ended_any:
            return without_filters(Repo.open(Path(iteration.start.directory)))
        return nullcontext()


@contextmanager
def open_engine(setup: Setup, *, headless: bool, step: bool = False) -> Iterator[Engine]:
    """Inside, the run is journalled and takes commands, and nothing has been spent yet."""
    repo = Repo.open(setup.root)
    store, notifier, dispatcher = Store(repo.state_dir), ChangeNotifier(), Dispatcher()

    def on_disconnected() -> None:
        if not headless:
            dispatcher.finish("The dashboard closed without detaching.")

    def on_event() -> None:
        notifier.notify()
        awake.update()

    def is_at_work() -> bool:
        return setup.options.keep_awake and journal.run.state in _AT_WORK

    watchers, awake = Watchers(on_disconnected), KeepAwake(is_at_work)
    try:
        with ExitStack() as stack:
            stack.callback(notifier.close)  # Last, so that a watcher finds the lock free.
            keepers_lock = stack.enter_context(locked(store))
            keeper = stack.enter_context(closing(open_keeper(repo.root, store.path, keepers_lock)))
            server = stack.enter_context(closing(Server(store, notifier)))
            stack.enter_context(closing(dispatcher)).handle_signals()
            stack.enter_context(dispatcher.git.as_default())
            server.serve(dispatcher.carry_out, watchers)
            require_supported_git(repo)
            recover(repo)
            previous = PreviousRun.read(repo)
            plan_location = PlanLocation(previous.paths_of_plan(setup.relative(setup.plan)))
            feed = _open_feed(setup, repo, previous, dispatcher.git)
            worktree = Worktree(
                setup, repo, UserFiles.find(repo, previous), plan_location, feed=feed
            )
            if sandbox := open_sandbox(worktree):
                stack.enter_context(closing(sandbox)).prove()
            events = opening_events(repo, setup, worktree.state().plan, previous, headless=headless)
            if step:
                events.append(ev.PauseRequested(step=True))

            journal = Journal(store.folder(store.next_run()), on_event)
            stack.callback(journal.close)
            stack.callback(awake.close)
            worktree.user_files.write(journal.folder)
            remember_settings(journal.folder, setup)
            controls = Controls(journal, dispatcher.git)
            jobs = JobRunner(journal, controls, notifier, worktree, keeper, sandbox)
            engine = stack.enter_context(closing(Engine(jobs, previous, keepers_lock, watchers)))
            journal.record(*events)
            stack.enter_context(registered(journal.folder))
            plan_location.report_to(journal)
            if feed:
                feed.report_to(journal)
            _give_opening_notices(journal, worktree)
            dispatcher.connect(controls, LiveCommands(jobs, watchers, engine.settings).carry_out)
            yield engine
    except GitInterrupted:
        raise AbortedAtStart from None
    except OSError as error:
        raise disk_error(error) from error
    engine.notify_end()  # With the lock free, so that the hook can start another run.


def _open_feed(
    setup: Setup, repo: Repo, previous: PreviousRun, git: GitCommands
) -> TrackerFeed | None:
    """What ends the run's slow git commands, an abort, ends a slow tracker's too."""
    if not setup.tracker:
        return None
    unfinished = previous.unfinished if setup.options.hands_out_tasks else ()
    try:
        return TrackerFeed(setup, repo.state_dir, unfinished, lambda: git.is_interrupted)
    except RalphError:
        if git.is_interrupted:
            raise AbortedAtStart from None
        raise


def disk_error(error: OSError) -> RalphError:
    where = f" ({error.filename})" if error.filename else ""
    return RalphError(
        f"Cannot record the run: {error.strerror or error}{where}.",
        "Check free space and permissions, then start again.",
    )


def _give_opening_notices(journal: Journal, worktree: Worktree) -> None:
    options = worktree.setup.options
    if options.max_iterations != 1:  # A single iteration is meant to leave tasks open.
        open_tasks = len(worktree.state().plan_status.required_of_agents)
        if text := limit_notice(options.max_iterations, open_tasks, journal.run.start.headless):
            journal.record(ev.Noticed(text=text, about_limit=True))
    for doubt in sandbox_doubts(options, worktree.repo.root):
        journal.notice(doubt)
    for why in reversed(reasons(worktree.setup.not_followed)):  # The gravest is seen last.
        journal.notice(why)
