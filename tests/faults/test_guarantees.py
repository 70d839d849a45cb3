import subprocess
import sys

import pytest

from tests.faults.guarantees.play import play
from tests.faults.guarantees.runs import from_source
from tests.faults.guarantees.scenario import Scenario
from tests.faults.subreaper import workers
from tests.support.stage import PROJECT
from tests.test_first_release import released_source  # noqa: F401

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")


def one_turn(mode, actions, *features, **rest):
    return Scenario(mode, features, ((actions,),), **rest)


BROKEN_IN_THE_FIRST_RELEASE = {
    "G1": one_turn("lanes", "write tick scaffold_and_commit"),
    "G2": one_turn("gate", "write tick rewrite_gitignore", "secret"),
    "G3": one_turn("gate", "write commit_all user_commits rebase", ending="limit"),
    "G4": one_turn("gate", "write tick write_forbidden", "hook"),
    "G5": one_turn("gate", "write tick edit_submodule", "submodule"),
    "G6": one_turn("plain", "clean write tick", "untracked"),
    "G7": one_turn("gate", "write tick", "signer", ending="abort", interrupt_at="git"),
    "undo": one_turn("plain", "write tick edit_users_files", "filters", then="undo"),
}


def failures(scenario, source, tmp_path):
    with workers(1) as pool:
        return pool.submit(play, scenario, from_source(source), tmp_path / "case").result().failures


def test_a_slice_of_the_campaign():
    command = [sys.executable, "-m", "tests.faults.guarantees", "--cases", "12", "--jobs", "2"]

    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)

    assert "12 run, 0 failed" in done.stdout, done.stdout + done.stderr
    assert done.returncode == 0


def test_the_campaign_imports_nothing_from_the_program():
    script = "import sys, tests.faults.guarantees.__main__; sys.exit('ralph_tui' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script], cwd=PROJECT).returncode == 0


def test_holding_a_harmless_task_is_a_failure(tmp_path):
    out_of_reach = ("--review", "100", "--review-rounds", "1")
    scenario = one_turn("gate", "write tick", options=out_of_reach)

    assert list(failures(scenario, PROJECT, tmp_path)) == ["progress"]


@pytest.mark.parametrize("guarantee", BROKEN_IN_THE_FIRST_RELEASE)
def test_the_first_release_breaks(guarantee, released_source, tmp_path):  # noqa: F811
    assert guarantee in failures(BROKEN_IN_THE_FIRST_RELEASE[guarantee], released_source, tmp_path)
