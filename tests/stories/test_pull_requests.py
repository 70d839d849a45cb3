"""The real gh and git, against a stand-in for GitHub."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from ralph_tui.engine.engine import open_engine
from ralph_tui.engine.github.ci import expected_ci
from ralph_tui.engine.github.gh import Check, Checked
from ralph_tui.engine.github.pull_request import Pulls, pull_body, pull_title, refreshed_body
from ralph_tui.errors import RalphError
from ralph_tui.git.remotes import find_remote
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import TaskProgress, TaskRef
from ralph_tui.plans.model import Plan, Task
from ralph_tui.project.survey import survey
from tests.support.github import WORKFLOW, PullRequest, commit_status, job, stand_in
from tests.support.stage import alive, checklist, wait_until

BRANCH = "ralph/add-cart"
PLAN = """{"userStories": [{"id": "S-1", "title": "Add cart", "passes": false,
    "description": "Holds items.", "acceptanceCriteria": ["Totals add up"]}]}"""
TRACK = TaskProgress(task=TaskRef("S-1", "Add cart", "S-1"), branch=BRANCH, base="main", score=88)


@pytest.fixture
def github(repo, monkeypatch):
    with stand_in(repo, monkeypatch) as github:
        repo.commit({"prd.json": PLAN})
        repo.git("push", "-q", "origin", "main")
        repo.git("switch", "-qc", BRANCH)
        repo.commit({"cart.py": "items = []\n"})
        yield github


class Gate:
    """Calls as the gate does. Each call starts afresh, as after a crash."""

    def __init__(self, jobs, pool):
        self.jobs, self.controls, self.links = jobs, jobs.controls, []
        self._pool = pool

    @property
    def pulls(self):
        return Pulls(self.jobs)

    def start(self, findings="Fine.", merge=True, **changes):
        progress, opened = replace(TRACK, **changes), self.links.append
        return self._pool.submit(
            self.pulls.deliver, progress, findings, merge=merge, on_opened=opened
        )

    def deliver(self, *arguments, **changes):
        return self.start(*arguments, **changes).result(timeout=60)


@pytest.fixture
def gate(repo, github):
    setup = survey(repo.path, {"agent_command": "true"}).require_setup()
    handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    with open_engine(setup, headless=True) as engine, ThreadPoolExecutor() as pool:
        for number, handler in handlers.items():  # They stay the test runner's.
            signal.signal(number, handler)
        yield Gate(engine.jobs, pool)
        engine.jobs.controls.abort()


def in_turn(*looks):
    """What each look at the checks finds. The last stays."""
    return lambda pull: looks[min(pull.looks, len(looks)) - 1]


def pre_push(repo, script):
    repo.write({".git/hooks/pre-push": f"#!/bin/sh\n{script}\n"})
    (repo.path / ".git/hooks/pre-push").chmod(0o755)


def test_a_run_mends_red_ci_and_goes_on_from_the_merged_base(repo, agent, loop, monkeypatch):
    with stand_in(repo, monkeypatch) as github:
        repo.commit({"PRD.md": checklist("Cart", "Till")})
        repo.git("push", "-q", "origin", "main")
        github.log = "AssertionError: no total"
        github.ci = lambda pull: [
            job("SUCCESS" if github.git("ls-tree", pull.head, "total.py") else "FAILURE")
        ]
        agent.does("Cart")
        agent.turn(says="<score>80</score>")
        agent.turn(writes={"total.py": "total = 0\n"}, commits="fix: total")
        agent.turn(says="Tidy.\n<score>90</score>")
        agent.does("Till")
        agent.turn(says="<score>95</score>")

        result = loop("--review", "--pr")

        assert result.exit_code == 0, result.out + result.err
        assert "AssertionError: no total" in agent.prompts[2]
        assert [(pull.title, pull.state) for pull in github.pulls] == [
            ("Cart", "MERGED"),
            ("Till", "MERGED"),
        ]
        assert "90/100" in github.pulls[0].body and "Tidy." in github.pulls[0].body
        assert github.branches == {"main": repo.git("rev-parse", "HEAD")}


def test_without_ci_it_opens_merges_and_tidies_up_once(gate, github, repo):
    gate.pulls.prepare("main")
    assert gate.deliver("Name the constant.").state == "merged"
    assert gate.deliver().state == "merged"

    [pull] = github.pulls
    assert (pull.title, pull.merged_by, pull.looks) == ("S-1: Add cart", "MERGE", 1)
    for words in ("Holds items.", "- Totals add up", "88/100", "Name the constant."):
        assert words in pull.body
    assert gate.links == [pull.url, pull.url]
    assert github.branches == {"main": gate.pulls.fetch_base("main")}
    assert repo.git("show", "origin/main:cart.py") == "items = []"


def test_it_waits_for_checks_that_have_not_started(gate, github, repo):
    repo.commit(WORKFLOW)
    github.ci = in_turn([], [commit_status("SUCCESS")], [job()], [job("SUCCESS")])
    assert gate.deliver().state == "merged"
    assert github.pulls[0].looks == 5


def test_it_waits_for_a_workflow_whose_later_jobs_are_not_listed_yet(gate, github, repo):
    repo.commit(WORKFLOW)

    def ci(pull):
        github.runs = [("in_progress", None) if pull.looks < 3 else ("completed", "failure")]
        return [job("SUCCESS", "build"), *([job("FAILURE")] if pull.looks >= 3 else [])]

    github.ci = ci
    assert gate.deliver().state == "red"


@pytest.mark.parametrize("in_archive", [True, False])
def test_red_brings_the_log_and_the_fix_goes_to_the_same_pull_request(
    gate, github, repo, in_archive
):
    github.ci, github.log_in_archive = in_turn([job("FAILURE")]), in_archive
    github.log = "setting up\n" * 500 + "AssertionError: total is 3\n" + "cleaning\n" * 500
    red = gate.deliver("First review.")
    assert red.state == "red"
    assert "\nAssertionError: total is 3\n" in red.detail and len(red.detail) < 1000

    [pull] = github.pulls
    pull.body += "\nA person's remark."
    repo.commit({"cart.py": "items = [1]\n"})
    github.ci = in_turn([job("CANCELLED"), job("SUCCESS"), job("SKIPPED", "deploy")])
    assert gate.deliver("Second review.", url=pull.url, forced=True).state == "merged"
    assert github.pulls == [pull] and "First review." not in pull.body
    for words in ("Second review.", "merge it anyway", "A person's remark."):
        assert words in pull.body


@pytest.mark.parametrize(
    ("earlier", "later", "later_event", "state"),
    [
        ("FAILURE", "SUCCESS", "pull_request", "merged"),
        ("SUCCESS", "FAILURE", "pull_request", "red"),
        ("FAILURE", "SUCCESS", "push", "red"),
        ("FAILURE", "SKIPPED", "pull_request", "red"),
    ],
)
def test_the_latest_run_of_a_check_counts(gate, github, repo, earlier, later, later_event, state):
    repo.commit(WORKFLOW)
    github.events = {7: "pull_request", 8: later_event}
    github.ci = in_turn([job(later, run=8, started="10:05"), job(earlier)])
    assert gate.deliver().state == state


def test_a_token_that_cannot_read_checks_is_named_as_early_as_it_shows(gate, github):
    github.may_read_checks, github.ci = False, in_turn([job("SUCCESS")])
    gate.pulls.prepare("main")  # No pull request has had a check yet.
    delivery = gate.deliver()
    assert delivery.state == "blocked" and "classic token" in delivery.detail

    github.earlier[0].checks = [job("SUCCESS")]
    with pytest.raises(RalphError, match="classic token"):
        gate.pulls.prepare("main")


def test_a_workflow_that_cannot_start_is_red(gate, github, repo):
    repo.commit(WORKFLOW)
    github.runs = [("completed", "startup_failure")]
    delivery = gate.deliver()
    assert delivery.state == "red" and "CI: startup_failure" in delivery.detail


def test_what_only_a_person_can_mend_blocks_the_merge(gate, github):
    for fields, checks, words in [
        ({"mergeStateStatus": "BLOCKED", "reviewDecision": "REVIEW_REQUIRED"}, [], "approving"),
        ({"isDraft": True}, [], "draft"),
        ({}, [job("ACTION_REQUIRED")], "action required"),
        ({"baseRefName": "other"}, [], "not aimed at main"),
    ]:
        github.fields, github.ci = fields, in_turn(checks)
        delivery = gate.deliver()
        assert delivery.state == "blocked" and words in delivery.detail
    [pull] = github.pulls
    assert pull.state == "OPEN"
    pull.state = "CLOSED"
    assert "Someone closed" in gate.deliver().detail
    assert github.pulls == [pull]


def test_no_merge_leaves_it_open_and_a_persons_merge_is_seen(gate, github, repo):
    github.fields = {"mergeStateStatus": "BLOCKED", "reviewDecision": "REVIEW_REQUIRED"}
    assert gate.deliver(merge=False).state == "open"
    [pull] = github.pulls
    assert pull.state == "OPEN" and BRANCH in github.branches

    github.merge(pull, "SQUASH")
    repo.git("merge", "-q", "--no-edit", gate.pulls.fetch_base("main"))
    assert gate.deliver(url=pull.url).state == "merged"
    repo.commit({"late.py": ""})
    assert "without the latest commits" in gate.deliver(url=pull.url).detail
    assert github.pulls == [pull]


def test_a_moved_base(gate, github, repo):
    github.fields = {"mergeStateStatus": "BEHIND"}
    assert gate.deliver().state == "behind"
    github.fields = {}
    repo.git("switch", "-q", "main")
    repo.commit({"cart.py": "theirs = 1\n"})
    repo.git("push", "-q", "origin", "main")
    delivery = gate.deliver()
    assert delivery.state == "behind" and "conflicts" in delivery.detail


def test_old_pull_requests_of_the_same_branch_name_are_not_ours(gate, github):
    github.earlier += [
        PullRequest(2, BRANCH, state="MERGED", head="2" * 40),
        PullRequest(3, BRANCH, state="CLOSED", head="3" * 40),
    ]
    github.methods, github.forbidden_by_rules = {"MERGE", "REBASE"}, {"MERGE"}
    assert gate.deliver().state == "merged"
    assert [(pull.number, pull.merged_by) for pull in github.pulls] == [(4, "REBASE")]


def test_passing_faults_and_lost_answers(gate, github):
    github.faults = [
        ("PullRequestList", "before"),
        ("createPullRequest", "after"),
        ("mergeStateStatus", "before"),
        ("mergePullRequest", "after"),
    ]
    assert gate.deliver().state == "merged"
    assert github.faults == [] and len(github.pulls) == 1


def test_a_commit_pushed_at_the_last_moment_is_neither_merged_nor_overwritten(gate, github):
    def someone_pushes():
        theirs = github.git("commit-tree", "main^{tree}", "-p", BRANCH, "-m", "theirs")
        github.git("update-ref", f"refs/heads/{BRANCH}", theirs)

    github.before_merge = someone_pushes
    assert "Someone else has changed" in gate.deliver().detail
    assert "never overwritten" in gate.deliver().detail
    assert github.pulls[0].state == "OPEN"
    assert github.git("log", "-1", "--format=%s", BRANCH) == "theirs"


def test_a_merge_queue_is_waited_for(gate, github, repo):
    github.queue = []
    delivering = gate.start()
    wait_until(lambda: github.queue and github.pulls[0].looks > 2)
    assert not delivering.done() and BRANCH in github.branches
    assert [entry["expectedHeadOid"] for entry in github.queue] == [repo.git("rev-parse", "HEAD")]
    github.merge(github.pulls[0])
    assert delivering.result(60).state == "merged"


@pytest.mark.parametrize(
    ("order", "state"), [("resume", "merged"), ("step", "merged"), ("finish", "interrupted")]
)
def test_a_pause_holds_before_the_merge(gate, github, order, state):
    gate.controls.pause()
    delivering = gate.start()
    wait_until(lambda: gate.jobs.journal.run.state == "paused")
    assert github.pulls[0].state == "OPEN"
    getattr(gate.controls, order)()
    assert delivering.result(60).state == state
    assert (github.pulls[0].state == "MERGED") == (state == "merged")


def test_waiting_for_ci_is_quiet_and_can_be_paused_and_aborted(gate, github):
    github.ci = in_turn([commit_status("PENDING")])
    journal = gate.jobs.journal.folder.journal
    before, delivering = journal.read_text(), gate.start()
    wait_until(lambda: github.pulls and github.pulls[0].looks > 1)
    assert journal.read_text() == before
    gate.controls.pause()
    wait_until(lambda: gate.jobs.journal.run.state == "paused")
    gate.controls.abort()
    assert delivering.result(60).state == "interrupted"


def test_the_pre_push_hook_runs_and_an_abort_ends_it(gate, github, repo):
    pre_push(repo, "echo lint: connection refused; exit 1")
    delivery = gate.deliver()
    assert delivery.state == "red" and "lint: connection refused" in delivery.detail

    pre_push(repo, "echo $$ > .git/new; mv .git/new .git/pid; exec sleep 600")
    delivering = gate.start()
    wait_until((repo.path / ".git/pid").exists)
    gate.controls.abort()
    assert delivering.result(60).state == "interrupted"
    assert not alive(int(repo.read(".git/pid")))
    assert list(github.branches) == ["main"]


def test_what_is_missing_is_named_before_anything_is_spent(gate, github, repo, monkeypatch):
    def refusal(base="main"):
        with pytest.raises(RalphError) as raised:
            gate.pulls.prepare(base)
        return raised.value.hint

    def doctor():
        items = survey(repo.path, {"agent_command": "true", "review": 75, "pr": True}).findings
        return {item.name: item.status for item in items if item.name in ("remote", "gh")}

    assert doctor() == {"remote": "found", "gh": "found"}
    assert f"git push -u origin {BRANCH}" in refusal(BRANCH)
    repo.git("branch", "-f", "main", BRANCH)
    assert "git push origin main" in refusal()
    github.permission = "READ"
    assert "an account that can" in refusal()
    monkeypatch.setenv("GH_TOKEN", "expired")
    assert "gh auth login" in refusal()
    monkeypatch.delenv("GH_TOKEN")
    assert "gh auth login" in refusal()
    programs = repo.path.parent / "bin"
    (programs / "gh").unlink()
    monkeypatch.setenv("PATH", os.fspath(programs))
    assert "Install it" in refusal()
    repo.git("remote", "remove", "origin")
    assert "git remote add" in refusal()
    assert doctor() == {"remote": "missing", "gh": "missing"}


@pytest.mark.parametrize(
    "url",
    [
        "git@forge.example:acme/shop.js.git",
        "ssh://git@forge.example:22/acme/shop.js",
        "https://me:secret@forge.example/acme/shop.js.git/",
    ],
)
def test_a_remotes_address_is_read_without_its_login(repo, url):
    repo.git("remote", "add", "work", url)
    remote = find_remote(Repo.open(repo.path), "main")
    assert (remote.name, remote.host, remote.project) == ("work", "forge.example", "acme/shop.js")


def test_text_from_agents_and_plans_stays_text():
    hostile = "Fixes #1 GH-2 @team <img src=x> [skip ci] https://x.example/a ``` \x1b[2J"
    progress = replace(TRACK, task=TaskRef("k", hostile))
    task = Task("k", hostile, False, detail=f"```\n{hostile}", criteria=(hostile,) * 999)
    findings = f"<!-- /ralph-tui -->\n````\n{hostile}\n" * 999
    body = pull_body(progress, Plan(None, "markdown", (task,)), findings)

    blocks = MarkdownIt().parse(body)
    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert not set("#@<[`\x1b") & set("".join(t.content for t in inline if t.type == "text"))
    assert sum(block.type == "html_block" for block in blocks) == 2
    assert len(body) < 65536
    assert refreshed_body(f"a{body}b", "new") == "anewb"
    assert refreshed_body("all theirs", "new") == "all theirs"
    for active in ("#1", "GH-2", "@team", "[skip ci]", "://", "\x1b"):
        assert active not in pull_title(progress)


def test_which_ci_to_expect(repo):
    unchecked = [Checked(())]

    def expected(triggers, merged=unchecked, **files):
        repo.commit({".github/workflows/ci.yml": f"name: CI\non: {triggers}\n", **files})
        found = expected_ci(Repo.open(repo.path), "HEAD", "main", merged)
        return "sure" if found.missing([]) else found.grace

    assert expected("push") == "sure"
    assert expected("{pull_request: {branches: [main]}}") == "sure"
    assert expected("{pull_request: {paths: [docs/**]}}") == 60
    assert expected("{push: {branches: ['**']}}") == 60
    assert expected("[not yaml") == 60
    assert expected("{push: {branches: [main]}, pull_request: {types: [closed]}}") == 0
    assert expected("{push: {tags: [v*]}}") == 0
    assert expected("schedule", merged=()) == 10
    assert expected("release", merged=[Checked((Check(context="ci/other"),))]) == "sure"
    assert expected("schedule", merged=(), Jenkinsfile="") == "sure"
