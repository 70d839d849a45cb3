"""Commands that stay up for the whole run, each under a keeper of its own."""

import threading
import time
from contextlib import ExitStack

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
    def __init__(
        self, setup: Setup, journal: Journal, controls: Controls, keepers_lock: int
    ) -> None:
        self._setup = setup
        self._journal = journal
        self._controls = controls
        self._keepers_lock = keepers_lock
        self._sandboxes = ExitStack()
        self._one_lane_at_a_time = threading.Lock()
        self._keepers: dict[int, Keeper] = {}  # by the service's number, from 1

    def keep_up(self) -> None:
        """Starts them in order, or starts again any that has died."""
        with self._one_lane_at_a_time:
            for number, command in enumerate(self._setup.options.service, 1):
                if not self._controls.aborted:
                    self._keep_up(number, command)

    def close(self) -> None:
        for keeper in self._keepers.values():
            keeper.stop()
        for keeper in self._keepers.values():
            keeper.close()
        self._sandboxes.close()

    def _keep_up(self, number: int, command: str) -> None:
        if number not in self._keepers:
            self._keepers[number] = Keeper(self._keepers_lock)
            self._controls.add_service(self._keepers[number])
            if failure := self._start(number, command):
                raise RalphError(failure, "Fix the --service command.")
        elif self._keepers[number].wait(0) is not None:
            restarted = f"The service `{command}` had stopped, and was started again."
            self._journal.record(Noticed(text=self._start(number, command) or restarted))

    def _start(self, number: int, command: str) -> str | None:
        """Waits until it listens on a port or has had a moment. Returns why it failed, if so."""
        from ralph_tui.process.lookup import is_listening

        keeper, log = self._keepers[number], self._journal.folder.service_output(number)
        environment = {**own_environment(), "PWD": str(self._setup.directory)}
        job = Job(
            ("/bin/sh", "-c", _STAY_UP, "sh", command), self._setup.directory, environment, log
        )
        keeper.start(self._confined(number, job))
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline:
            exit_code = keeper.wait(0.05)
            if self._controls.aborted:
                break
            if exit_code is not None:
                last_line = one_line(log.read_text(errors="replace").strip().rpartition("\n")[2])
                return f"The service `{command}` exited with code {exit_code}: {last_line}"
            if is_listening(keeper.pid):
                break
        return None

    def _confined(self, number: int, job: Job) -> Job:
        """A service runs code that the agent wrote, so it goes in the sandbox too."""
        if not self._setup.options.sandbox:
            return job
        from ralph_tui.engine.sandbox.sandbox import Sandbox

        sandbox = Sandbox(self._setup, Repo.open(self._setup.root), f"service-{number}")
        self._sandboxes.callback(sandbox.close)
        return sandbox.wrap(job)
