from contextlib import closing

from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import fold_all
from ralph_tui.journal.journal import Follower, Journal, decode_event, read_run
from ralph_tui.journal.jsonl import encode
from ralph_tui.journal.store import RunFolder

STORY = [
    ev.RunStarted(at=100, run=1),
    ev.IterationStarted(at=100, number=1),
    ev.Frozen(at=110),
    ev.Thawed(at=150),
    ev.IterationStarted(at=155, number=2, lane=1),
    ev.IterationEnded(at=160, number=1, verdict="idle", seconds=20),
    ev.AlertRaised(at=160, number=1, alert=ev.Alert("no-progress", "stuck", "", "")),
    ev.Paused(at=160),
]


def test_clocks_stand_still_while_the_run_does():
    run = fold_all(STORY)
    assert run.seconds(999) == 20
    assert run.seconds(999, run.iteration(2)) == 5
    assert [it.number for it in run.open_iterations] == [2]


def test_only_resuming_a_stuck_run_starts_the_counts_afresh():
    resumed = fold_all([*STORY, ev.Resumed(at=170)])
    assert (resumed.state, resumed.stuck, resumed.count_from) == ("running", (), 2)
    healthy = [event for event in STORY if not isinstance(event, ev.AlertRaised)]
    assert fold_all([*healthy, ev.Resumed(at=170, step=True)]).count_from == 0


def test_torn_lines_and_unknown_events_are_passed_over(tmp_path):
    folder = RunFolder(tmp_path)
    folder.journal.write_bytes(encode(STORY[0]) + b'{"event":"from-the-future"}\n{"event":"itera')

    with closing(Journal(folder)) as journal:
        journal.record(*STORY[1:])

    assert read_run(folder) == fold_all(STORY)


def test_a_follower_waits_for_the_rest_of_a_line(tmp_path):
    follower, data = Follower(RunFolder(tmp_path)), b"".join(map(encode, STORY))
    for cut in range(0, len(data) + 7, 7):
        follower.folder.journal.write_bytes(data[:cut])
        follower.poll()
    assert follower.run == fold_all(STORY)


def test_a_file_name_that_is_not_utf8_survives():
    event = ev.Noticed(at=1, text="caf\udce9.txt")
    assert decode_event(encode(event)) == event


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([encode(event) for event in STORY]) | st.binary()))
def test_any_lines_in_any_order_fold(lines):
    events = [event for line in lines if (event := decode_event(line))]
    run = fold_all(events)
    assert len(run.iterations) <= len(events)
    assert run.seconds(1000) >= 0
