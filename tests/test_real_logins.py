"""`doctor --try` with the real agent programs, against the mock model."""

import json

import pytest

from ralph_tui.agents import table
from tests import test_real_agents as real
from tests.support.stage import RALPH, checklist

pytestmark = real.pytestmark


@pytest.mark.parametrize("name", real.AGENTS)
@pytest.mark.parametrize("scenario", ["sentinel-final", "auth-error"])
def test_a_trial_proves_the_login_or_says_how_to_log_in(repo, name, scenario):
    repo.commit({"plan.md": checklist("One")})
    command = [*RALPH, "doctor", "--try", "--json", "--agent", name]

    done = real.sealed(repo, f"scenarios/{scenario}.json", *command)

    items = {item["name"]: item for item in json.loads(done.stdout)["items"]}
    expected = (1, table.AGENTS[name].login_hint) if scenario == "auth-error" else (0, "")
    assert (done.returncode, items["login"]["mend"]) == expected, items["login"]
    assert repo.git("status", "--porcelain") == ""
