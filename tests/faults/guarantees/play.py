"""Plays one case, in a worker that has no other children."""

import shutil
import traceback
from dataclasses import dataclass, field

from tests.faults.guarantees.checks import CHECKS
from tests.faults.guarantees.folder import Folder
from tests.faults.guarantees.history import History
from tests.faults.guarantees.runs import Runner
from tests.faults.guarantees.undo import undo_is_exact
from tests.faults.guarantees.user import User
from tests.faults.subreaper import Fault, end_own_processes


@dataclass
class Result:
    outcome: str = "unknown"  # of the first run
    failures: dict[str, list[str]] = field(default_factory=dict)  # by guarantee

    def add(self, guarantee, sentences):
        for sentence in sentences:
            if sentence not in self.failures.setdefault(guarantee, []):
                self.failures[guarantee].append(sentence)


def play(scenario, program, path):
    """Keeps the case's folder only if it failed."""
    folder, result = Folder(path), Result()
    user = User(folder, scenario)
    runner = Runner(program, folder, scenario, user)
    try:
        user.create_repo()
        runner.first_run()
        history = _check(runner, result)
        result.outcome = history.run.outcome
        if scenario.then == "run":
            runner.second_run()
            _check(runner, result)
        if scenario.then == "undo":
            result.add("undo", undo_is_exact(runner, history))
    except Fault as fault:
        result.add("progress", [str(fault)])
    except Exception as error:
        result.add("campaign", [traceback.format_exc() + (getattr(error, "stderr", None) or "")])
    finally:
        end_own_processes()
    if not result.failures:
        shutil.rmtree(path)
    return result


def _check(runner, result):
    history = History(runner)
    for guarantee, check in CHECKS.items():
        result.add(guarantee, check(history))
    return history
