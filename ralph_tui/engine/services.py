"""Commands that stay up for the whole run, each under a keeper of its own."""

import threading
import time
from contextlib import ExitStack, suppress

from ralph_tui.config.setup import Setup
from ralph_tui.engine.controls import Controls
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo, own_environment
from ralph_tui.journal.events import Noticed
from ralph_tui.journal.journal import Journal
from ralph_tui.process.keeper_client import Job, Keeper
from ralph_tui.text import one_line

_SETTLE_SECONDS = 3
# A command that starts a daemon and exits 0 is a service too, so its keeper must not sweep yet.
_STAY_UP = '/bin/sh -c "$1" || exit; while :; do sleep 86400; done'


class Services:
    def __init__(self, setup: Setup, journal: Journal, controls: Controls, lock: int) -> None:
        self._setup = setup
        self._journal = journal
        self._controls = controls
        self._lock = lock
        self._sandboxes = ExitStack()
        self._one_lane_at_a_time = threading.Lock()
        self._keepers = controls.background

    def keep_up(self) -> None:
        """Start them in order, or start again any that has died."""
        with self._one_lane_at_a_time:
            self._keep_up()

    def _keep_up(self) -> None:
        for index, command in enumerate(self._setup.options.service):
            if self._controls.aborted:
                return
            if index == len(self._keepers):
                self._keepers.append(Keeper(self._lock))
                if failure := self._start(index, command):
                    raise RalphError(failure, "Fix the --service command.")
            elif self._keepers[index].wait(0) is not None:
                again = f"The service `{command}` had stopped, and was started again."
                self._journal.record(Noticed(text=self._start(index, command) or again))

    def close(self) -> None:
        for keeper in self._keepers:
            keeper.stop()
        for keeper in self._keepers:
            keeper.close()
        self._sandboxes.close()

    def _confined(self, index: int, job: Job) -> Job:
        """A service runs code that the agent wrote."""
        from ralph_tui.engine.sandbox.sandbox import Sandbox

        sandbox = Sandbox(self._setup, Repo.open(self._setup.root), f"service-{index + 1}")
        self._sandboxes.callback(sandbox.close)
        return sandbox.wrap(job)

    def _start(self, index: int, command: str) -> str:
        """Waits until it listens on a port or has had a moment. Returns why it failed, if so."""
        keeper, log = self._keepers[index], self._journal.folder.service_output(index + 1)
        environment = {**own_environment(), "PWD": str(self._setup.root)}
        job = Job(("/bin/sh", "-c", _STAY_UP, "sh", command), self._setup.root, environment, log)
        keeper.start(self._confined(index, job) if self._setup.options.sandbox else job)
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline and not self._controls.aborted:
            if (exit_code := keeper.wait(0.05)) is not None and not self._controls.aborted:
                last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
                return (
                    f"The service `{command}` exited with code {exit_code}: {one_line(last_line)}"
                )
            if _listens(keeper.pid):
                break
        return ""


def _listens(keeper_pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        for process in psutil.Process(keeper_pid).children(recursive=True):
            if any(link.status == psutil.CONN_LISTEN for link in process.net_connections()):
                return True
    return False
