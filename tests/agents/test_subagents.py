from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_tui.agents.entries import Text, Tool
from ralph_tui.agents.subagents import SubagentGrouper


def start(name):
    return Tool(name, "Agent", name, "running", "agent")


def end(name):
    return Tool(name, "Agent", name, "ok", "agent")


def test_subagents_that_run_at_once_are_written_one_after_the_other():
    a1, a2, b1 = Text("1", parent="a"), Text("2", parent="a"), Text("1", parent="b")
    grouper = SubagentGrouper()
    assert grouper.group([start("a"), start("b"), a1, b1, end("b"), a2]) == [start("a"), a1, a2]
    assert [held.call for held in grouper.held] == [end("b")]
    assert grouper.group([end("a")]) == [end("a"), start("b"), b1, end("b")]
    assert not grouper.held


def test_a_busy_subagent_is_not_held_without_limit():
    grouper = SubagentGrouper()
    written = grouper.group([start("a"), start("b"), *[Text("x", parent="b")] * 1200])
    assert written.count(Text("x", parent="b")) == 1000


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.permutations([*"aaaabbbbcccc"]))
def test_in_any_order_each_subagent_comes_out_whole(turns):
    def story(name):
        return [start(name), Text("1", parent=name), Text("2", parent=name), end(name)]

    stories = {name: iter(story(name)) for name in "abc"}
    grouper = SubagentGrouper()
    written = [entry for name in turns for entry in grouper.group([next(stories[name])])]
    assert written == [entry for name in dict.fromkeys(turns) for entry in story(name)]
