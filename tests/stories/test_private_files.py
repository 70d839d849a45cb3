"""The user's ignored and untracked files are named in reports and prompts, and never quoted."""

import pytest

from tests.support.stage import checklist

SECRET = "example-value"


@pytest.fixture(autouse=True)
def project(repo):
    repo.commit({"PRD.md": checklist("One", "Two"), ".gitignore": ".env\n"})
    repo.write({".env": f"KEY={SECRET}\n", "mine.py": f"key = '{SECRET}'\n"})


@pytest.mark.parametrize(
    "act",
    [
        f"echo \"other = '{SECRET}'  # TODO: rotate\" >> mine.py",
        "echo dist > .gitignore",
        "mv mine.py yours.py; echo 'b = 1' >> yours.py",
        "cp .env env.bak",
        "rm mine.py",
        "cat .env",
    ],
)
def test_no_report_or_prompt_quotes_them(act, agent, loop, ralph):
    agent.turn(runs=act, ticks="One")
    agent.turn(ticks="Two")
    loop()

    for option in ((), ("--markdown",), ("--html",), ("--json",)):
        assert SECRET not in ralph("report", *option).out
    assert SECRET not in agent.prompts[1]


def test_a_change_to_gitignore_makes_no_work_of_them(agent, loop, ralph):
    runs = "git commit -qam One"
    agent.turn(writes={".gitignore": "mine.py\n"}, ticks="One", runs=runs)
    out = loop("-n", 1, "--json").out

    assert '"work_paths":[".gitignore"]' in out.replace(" ", "")
    assert ralph.alerts() == [{}]
    assert ralph.report()["read_before_merging"] == []


def test_committing_an_ignored_file_is_a_warning(agent, loop, ralph):
    agent.turn(writes={".gitignore": "dist\n"})
    agent.turn(ticks="One", commits=True)
    loop("-n", 2)

    (concern,) = ralph.report()["read_before_merging"]
    assert (concern["kind"], concern["file"]) == ("ignored-committed", ".env")
