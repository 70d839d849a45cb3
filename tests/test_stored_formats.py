"""What earlier releases stored must open in this one. Add fixtures; never change one."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from ralph_tui.agents.entries import Text, Tool
from ralph_tui.cli.main import main
from ralph_tui.config.load import CONFIG_NAME, read_config
from ralph_tui.config.options import OPTIONS, Options, merge
from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import JOURNAL_VERSION
from ralph_tui.journal.journal import decode_event
from ralph_tui.journal.past_runs import plan_at, read_events
from ralph_tui.journal.store import Store, decode_entry, tail_transcript
from ralph_tui.journal.tracker_list import read_tracker_list
from ralph_tui.ui.replay import replay_steps
from tests.ui.test_replay import replaying

FIXTURES = Path(__file__).with_name("fixtures")
FIRST = FIXTURES / "version-1"
SECOND = FIXTURES / "version-1-release-0.2"


@pytest.fixture(params=[FIRST, SECOND], ids=lambda folder: folder.name)
def release(request):
    return request.param


def restore(repo, story):
    repo.git("fetch", "-q", "--update-head-ok", str(story / "repo.bundle"), "refs/*:refs/*")
    repo.git("reset", "-q", "--hard")
    store = Store(Repo.open(repo.path).state_dir)
    shutil.copytree(story / "runs", store.path / "runs")
    return store.folder(1)


@pytest.fixture
def command(repo, capsys):
    return lambda *words: (main([*words, "-C", str(repo.path)]), *capsys.readouterr())


def test_every_stored_line_decodes():
    assert list(FIXTURES.glob(f"version-{JOURNAL_VERSION}/*/runs/*/journal.jsonl"))
    for path in FIXTURES.glob("version-*/**/*.jsonl"):
        decode = decode_event if path.stem == "journal" else decode_entry
        assert None not in map(decode, path.read_bytes().splitlines()), path


def test_a_plain_run(repo, command, release):
    folder = restore(repo, release / "plain")
    report = json.loads(command("report", "--json")[1])
    assert (report["outcome"], report["cost_usd"], report["tokens"]) == ("complete", 0.75, 45)
    assert (report["closed"], report["left"]) == (["Cart"], ["Till"])
    assert [
        (it["verdict"], it["commits"], it["checks"][0]["passed"], it["undone"])
        for it in report["iterations"]
    ] == [("done", 1, True, False), ("failed", 0, False, False), ("done", 1, True, True)]
    alerts = [[alert["kind"] for alert in it["alerts"]] for it in report["iterations"]]
    assert alerts == [["placeholder"], ["false-completion"], []]
    entries = tail_transcript(folder.transcript(1)).read()
    assert [it.text for it in entries if isinstance(it, Text)] == ["A cart."]
    calls = [(it.summary, it.status, it.output) for it in entries if isinstance(it, Tool)]
    assert ("make test", "ok", "2 passed") in calls
    assert command("redo")[0] == 0
    assert repo.read("src/till.txt") == "Till\n"


def test_a_gated_run(repo, command, release):
    restore(repo, release / "gate")
    report = json.loads(command("report", "--json")[1])
    assert (report["outcome"], report["cost_usd"], report["pass_mark"]) == ("complete", 1.5, 75)
    assert [it["role"] for it in report["iterations"]] == ["build", "review"] * 3
    reviews = [(it["task"], it["score"], it["passed"]) for it in report["reviews"]]
    assert reviews == [("Cart", 40, False), ("Cart", 90, True), ("Till", 80, True)]
    task_progress = [(it["branch"], it["stage"], it["failed_rounds"]) for it in report["tracks"]]
    assert task_progress == [("ralph/cart", "merged", 1), ("ralph/till", "merged", 0)]


def test_a_run_in_lanes(repo, command, release):
    restore(repo, release / "lanes")
    report = json.loads(command("report", "--json")[1])
    assert (report["outcome"], report["cost_usd"], report["left"]) == ("complete", None, [])
    built = {it["lane"]: it["closed_titles"] for it in report["iterations"] if it["lane"]}
    assert built == {1: ["Cart"], 2: ["Till"]}
    assert [it["stage"] for it in report["tracks"]] == ["merged", "merged"]


def test_a_steered_run_on_a_tracker(repo, command):
    folder = restore(repo, SECOND / "steered")
    report = json.loads(command("report", "--json")[1])
    assert (report["outcome"], report["closed"], report["left"]) == ("complete", ["Cart"], [])
    verdicts = [(it["verdict"], it["model"]) for it in report["iterations"]]
    assert verdicts == [("aborted", None), ("done", "opus")]
    assert "Prices are in cents." in command("report")[1]
    assert [(task.id, task.done) for task in read_tracker_list(folder).tasks] == [("S-1", True)]


@pytest.mark.parametrize(
    ("story", "done", "output"),
    [
        ("plain", [0, 1, 1, 2, 1, 2, 1], "A till."),
        ("gate", [0, 1, 1, 1, 1, 2, 2], "A till."),
        ("lanes", [0, 0, 0, 2], "feat: Till"),
    ],
)
async def test_a_replay(repo, story, done, output):
    stops = replay_steps(read_events(restore(repo, FIRST / story)), live=False)
    opened = Repo.open(repo.path)
    assert [plan_at(opened, step.snapshot, ["PRD.md"]).done_count for step in stops] == done
    async with replaying(repo) as user:
        await user.press("end")
        await user.sees(f"REPLAY {len(done) - 1} of", f"{done[-1]}/2 tasks", output)


def test_a_newer_journal_is_refused_and_left_alone(repo, agent, command):
    journal = restore(repo, FIRST / "plain").journal
    newer = journal.read_text().replace('"version":1,"run":1', '"version":99,"run":"retyped"')
    journal.write_text(newer)
    run = ("run", "--headless", "--agent-command", agent.command)
    for words in ((), run, ("note", "x"), ("report",), ("status",), ("replay",), ("undo",)):
        exit_code, out, err = command(*words)
        assert (exit_code, out) == (1, ""), words
        assert "written by a newer release" in err and "Upgrade" in err
    assert journal.read_text() == newer


def test_every_key_is_in_a_stored_config():
    keys = {key for path in FIXTURES.glob("*/*.toml") for key in tomllib.loads(path.read_text())}
    assert keys == OPTIONS.keys()


def test_a_config_keeps_its_meaning(tmp_path):
    written = tomllib.loads((FIRST / CONFIG_NAME).read_text())
    meant = {key: tuple(it) if isinstance(it, list) else it for key, it in written.items()}
    meant |= {"timeout": 2700, "check_timeout": 90, "max_time": 28800, "max_tokens": 5_000_000}
    meant["alerts"] = {
        "no-progress": Threshold(3, 5),
        "question": Threshold(),
        "silent": Threshold(600, 0),
    }
    assert merge(read_config(FIRST), {}) == Options(**meant)
    for line in (FIRST / "rivals.toml").read_text().splitlines():
        (tmp_path / CONFIG_NAME).write_text(line)
        assert read_config(tmp_path) == tomllib.loads(line)
