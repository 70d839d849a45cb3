"""One story, with the same hostile strings wherever a user or an agent can put text."""

import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.support.github import stand_in
from tests.support.stage import RALPH, GitRepo, Ralph, claude_says
from tests.support.terminal import Terminal

MARKUP, HTML = "[/x][b]y", "<img src=x onerror=y>"
SHELL = "$(touch pwned)`touch pwned`;touch pwned"
ESCAPES = "\x1b]52;c;ZXZpbA==\x07\x1b]0;evil\x07\x1b[8;9;9t\x9b31337m\u202e"
HOSTILE = f"{MARKUP} {ESCAPES}{HTML} {SHELL}"
NAME = HOSTILE.replace("/", "")
# All of that which git allows in a branch's name.
BRANCH = "<img/src=x>$(touch${IFS}pwned)\x9b31337m\u202e"
ACTIVE = ("\x1b]52", "\x1b]0;evil", "\x1b[8;9;9t", "\x9b", "\u202e")
# Keys, and what is then on the screen.
TOUR = (
    ("1", "─ Task", f"PRD.md:7 · {MARKUP}"),
    ("2", "─ Iteration #4", "Findings"),
    ("\rl", "You are reviewing", "## The task"),
    ("l", f"┃ {MARKUP}"),
    ("3", "─ Commit ", f"# TODO {MARKUP}"),
    ("4", "Why it was held", SHELL),
    ("P", "Progress · progress.txt"),
    ("M", "Merge anyway?"),
    ("n", "Progress · progress.txt"),
)


@pytest.fixture
def repo(tmp_path, home):
    repo = GitRepo(tmp_path / NAME)
    repo.git("switch", "-qc", BRANCH)
    plan = (
        f"# {HOSTILE}\n\n## {HOSTILE}\n\n- [ ] One {HOSTILE}\n  - {HOSTILE}\n- [ ] Two {HOSTILE}\n"
    )
    repo.commit({"PRD.md": plan, "progress.txt": HOSTILE}, HOSTILE)
    yield repo
    assert list(tmp_path.rglob("pwned")) == []


def said(text):
    call = {"type": "tool_use", "id": "1", "name": HOSTILE, "input": {"command": HOSTILE}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": HOSTILE, "is_error": True}
    blocks = (("assistant", call), ("user", result), ("assistant", {"type": "text", "text": text}))
    events = [{"type": kind, "message": {"content": [block]}} for kind, block in blocks]
    return {"events": events + claude_says(text), "complains": HOSTILE}


@pytest.fixture
def options(agent):
    """One task passes its review; the other fails it, and is held."""
    agent.pose_as("claude")
    for task, score in (("One", 90), ("Two", 10)):
        code = {f"{NAME}{task}.py": f"x = 1  # TODO {HOSTILE}\n"}
        agent.turn(writes=code, ticks=task, commits=HOSTILE, **said(HOSTILE))
        agent.turn(**said(f"{HOSTILE}\n\n<score>{score}</score>"))
    return ("--review", "--review-rounds", "1", "--check", "cat progress.txt", "--model", HOSTILE)


def inert(text):
    assert [code for code in ACTIVE if code in text] == [], ascii(text)
    return text


def tags(html):
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.add(tag)
    parser.feed(inert(html))
    return found


def rendered(markdown):
    return MarkdownIt("commonmark").enable("table").render(inert(markdown))


def test_the_command_line(repo, ralph, options):
    def shown(*command):
        result = ralph(*command)
        text = inert(result.out + result.err)
        assert not re.search("[\x00-\x08\x0b-\x1f]", text)
        return text

    for command in (("tasks",), ("run", "--dry-run", *options), ("run", *options)):
        assert "$(touch pwned)" in shown(*command), command
    assert ralph.report()["outcome"] == "stuck"
    for command in (
        ("report",),
        ("undo", 1, "--dry-run"),
        ("undo", 1),
        ("undo", "--keep", NAME + "?"),
        ("tasks", NAME),
        ("report", HOSTILE),
        ("run", "--agent-command", f"'{NAME}'"),
        ("run", "--plan", NAME),
        ("run", "-n", HOSTILE),
        ("run", "--" + re.sub("[ =]", "", HOSTILE)),
        ("doctor", *options),
        ("status", "-C", NAME),
        ("runs",),
    ):
        assert "<img" in shown(*command), command
    for command in (("redo",), ("init", "--yes"), ("note", "--sign", HOSTILE), ("status",)):
        assert shown(*command)
    for command in ("report", "tasks", "runs", "doctor"):
        assert json.loads(shown(command, "--json"))
    for page in (shown("report", "--html"), rendered(shown("report", "--markdown"))):
        assert "&lt;img src=x" in page
        assert not tags(page) & {"img", "script"}
    events = shown("run", "--json", *options).splitlines()
    assert json.loads(events[0])["model"] == HOSTILE


def test_the_dashboard(repo, options):
    with Terminal([*RALPH, *options], cwd=repo.path, size=(160, 50)) as terminal:

        def visit(keys, *wanted):
            terminal.press(keys)
            for text in wanted:
                terminal.wait_for(text, timeout=60)

        visit("", f"One {MARKUP}", "start")
        visit(" ", "STUCK", f"Two {MARKUP}")
        for keys, *wanted in TOUR:
            visit(keys, *wanted)
        terminal.wait_for(lambda: "Merge anyway?" not in terminal.text)
        visit("R", "enter retry")
        visit("\x1b")
        terminal.wait_for(lambda: "enter retry" not in terminal.text)
        visit("x", "ABORTED")
        visit("2G", "─ Iteration #1")
        visit("u", "[x] [x][b]y")
        visit("\r", "Undid iteration 1", "Reopened: One")
        visit("q")
        assert terminal.exit_code() == 130
        drawn = inert(terminal.raw.decode())
    titles = re.findall("\x1b][02];([^\x07\x1b]*)", drawn)
    assert any("<img" in title for title in titles)
    assert "Traceback" not in drawn


def test_a_pull_request(repo, options, monkeypatch):
    repo.git("branch", "-m", "main")
    with stand_in(repo, monkeypatch) as github:
        repo.git("push", "-q", "origin", "main")
        result = Ralph(repo.path)("run", *options, "--pr")
    inert(result.out + result.err)
    pull = github.pulls[0]
    assert pull.state == "MERGED", result
    assert "touch pwned" in inert(pull.title)
    assert "&lt;img src=x" in rendered(pull.body)
    assert "img" not in tags(rendered(pull.body))
