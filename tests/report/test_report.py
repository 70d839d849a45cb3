import html
import os
import re
import signal
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ralph_tui.journal.store import Store, locked
from ralph_tui.markdown import literal
from tests.support.stage import checklist, claude_says, wait_until

HOSTILE = "<script>alert(1)</script> @team #12 a|b [x](http://x.test) `c` \x1b]0;t\x07 www.x.test"
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
FORMATS = ([], ["--json"], ["--markdown"], ["--html"])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def to_read(ralph, *run):
    listed = ralph("report", *run, "--json").json["read_before_merging"]
    return [
        (concern["kind"], concern["iteration"], concern["file"], concern["line"])
        for concern in listed
    ]


def test_what_to_read_comes_first_and_leaves_out_what_a_later_run_undid(repo, agent, loop, ralph):
    repo.commit({"PRD.md": checklist("One", "Two", "Three", "Four")})
    agent.turn(writes={"a.py": "a = 1\n# TODO restock\n"}, ticks="One", commits=True)
    agent.turn(ticks="Two", commits=True)
    agent.turn(writes={"b.py": "b = 1\n"}, ticks="Three")
    agent.turn(says="Nothing to do.")
    summary = loop("4").out
    assert (
        "Read before merging: placeholder (#1), empty tick (#2), uncommitted work (#3)" in summary
    )
    assert "ralph-tui report" in summary
    assert to_read(ralph) == [
        ("placeholder", 1, "a.py", 2),
        ("empty-tick", 2, None, None),
        ("uncommitted", 3, "b.py", None),
    ]
    text = ralph("report").out
    assert text.startswith("What to read before merging\n  #1  Placeholder")
    assert "a.py:2" in text and "1 of 4 iterations" in text and "$" not in text

    loop("1")
    assert ralph("undo", "1").exit_code == 0
    assert [kind for kind, *_ in to_read(ralph, "1")] == ["empty-tick", "uncommitted"]
    first = ralph("report", "1", "--json").json
    assert (first["closed"], first["left"]) == (["Two", "Three"], ["Four", "One"])
    assert first["wasted"] == [1, 4]
    listed = ralph("runs", "--json").json["runs"]
    assert [(run["run"], run["tasks_closed"]) for run in listed] == [(2, 0), (1, 2)]
    assert len(ralph("runs").out.splitlines()) == 3


def test_work_committed_later_is_not_flagged_but_a_failing_check_is(repo, agent, loop, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.turn(writes={"a.py": "a = 1\n"}, ticks="One")
    agent.turn(writes={"bad": "1\n"}, commits=True)
    loop("2", "--check", "test ! -e bad")
    assert to_read(ralph) == [("failing-check", 2, None, None)]
    ralph("undo", "2")
    assert "failing-check" not in [kind for kind, *_ in to_read(ralph)]


def test_hostile_text_stays_text_and_a_long_diff_is_cut(repo, agent, ralph):
    repo.commit({"PRD.md": checklist(f"One {HOSTILE}")})
    files = {"<img src=x>.py": f"# TODO {HOSTILE}\n", "long.txt": "line\n" * 5000}
    agent.turn(writes=files, ticks="One", commits=HOSTILE, events=claude_says(HOSTILE))
    agent.pose_as("claude")
    ralph("run", "1")
    text, _, markdown, html = (ralph("report", *form).out for form in FORMATS)
    assert "\x1b" not in text + markdown + html
    assert all("$0.25" in report for report in (text, markdown, html))
    page = Page(html)
    assert not {"script", "img"} & set(page.tags) and page.tags.count("svg") == 2
    assert set(page.links) == {"#i1"} and "default-src 'none'" in html
    assert "+# TODO <script>alert(1)</script>" in page.text and "4,601 more lines" in page.text
    rendered = MARKDOWN.render(markdown)
    assert not {"script", "img", "a"} & set(Page(rendered).tags)
    assert '<td style="text-align:right">$0.25</td>' in rendered
    assert not re.search(r"@team|#12|www", re.sub(r"<code>.*?</code>", "", rendered))


@settings(derandomize=True, deadline=None)
@given(st.text("ab1 `*_~[]()<>&;#@|\\!.-:=+$"))
def test_markdown_keeps_any_text_as_it_is(text):
    rendered = MARKDOWN.render(f"- {literal(text)}")
    page = Page(rendered)
    assert page.text.split() == text.split()
    assert [tag for tag in page.tags if tag != "code"] == ["ul", "li"]
    assert not re.search("[@#]", re.sub(r"<code>.*?</code>", "", rendered))


def test_live_crashed_and_pruned_runs_have_a_report(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.turn(writes={"a.py": "a = 1\n"}, ticks="One")
    agent.turn(waits=True)
    ralph.start("run", "--agent-command", agent.command)
    wait_until(lambda: agent.is_waiting(1))
    assert "It is still running." in ralph("report", "--html").out
    assert (ralph.report()["outcome"], ralph.report()["left"]) == (None, ["Two"])

    os.kill(ralph("status", "--json").json["pid"], signal.SIGKILL)
    ralph.wait_for_state("idle")
    with locked(Store(repo.path / ".git/ralph-tui")):  # The keepers have finished.
        assert ralph.report()["left"] == ["Two"]
    for ref in repo.git("for-each-ref", "--format=%(refname)", "refs/ralph-tui").split():
        repo.git("update-ref", "-d", ref)
    repo.git("gc", "-q", "--prune=now")
    text, as_json, markdown, html = (ralph("report", *form) for form in FORMATS)
    assert (as_json.json["outcome"], as_json.json["left_count"]) == ("aborted", 1)
    assert "1 task not listed" in text.out and "Uncommitted work" in markdown.out
    assert "were pruned" in html.out


@pytest.mark.parametrize(
    ("words", "exit_code", "said"),
    [
        (["report", "7"], 2, "There is no run 7"),
        (["replay", "last"], 2, "must be a run's number"),
        (["report", "--json", "--html"], 2, "--json and --html"),
        (["replay"], 1, "needs a terminal"),
    ],
)
def test_a_wrong_request_is_explained(repo, agent, loop, ralph, words, exit_code, said):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")
    loop()
    result = ralph(*words)
    assert (result.exit_code, result.out) == (exit_code, "")
    assert said in result.err


def test_the_page_shows_a_moved_file_as_a_move(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("Tidy"), "old name.py": "unmistakable = 1\n"})
    agent.turn(runs="mv 'old name.py' new.py", ticks="Tidy", commits=True)
    assert ralph("run", "--agent-command", agent.command).exit_code == 0
    page = html.unescape(ralph("report", "--html").out)
    assert "old name.py → new.py" in page
    assert "unmistakable" not in page


@pytest.mark.parametrize("mode", [(), ("--review",), ("--parallel", 1)], ids=str)
def test_an_alert_and_the_page_spell_an_awkward_name_as_it_is(repo, agent, loop, ralph, mode):
    names = ['a"b.py', "tab\there.py", "naïve \\ 日本.py", "a b.py"]
    titles = ["One", "Two", "Three", "Four"]
    repo.commit({"PRD.md": "".join(f"- [ ] {title}\n  - Blocked by: none\n" for title in titles)})
    for title, name in zip(titles, names, strict=True):
        agent.turn(writes={name: "# TODO restock\n"}, ticks=title, commits=True)
        if "--review" in mode:
            agent.turn(says="<score>90</score>")

    assert loop(*mode).exit_code == 0

    concerns = ralph.report()["read_before_merging"]
    assert [concern["file"] for concern in concerns] == names
    assert 'a"b.py:1' in concerns[0]["evidence"]
    captions = re.findall("<figcaption>(.*?)</figcaption>", ralph("report", "--html").out)
    assert [name for name in map(html.unescape, captions) if name != "PRD.md"] == names
