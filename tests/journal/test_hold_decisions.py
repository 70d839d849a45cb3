from msgspec.structs import replace

from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import fold_all


def test_a_ruling_that_beats_its_lanes_alert_leaves_no_alert_behind():
    held = ev.TaskProgress(
        task=ev.TaskRef("key", "One"), branch="b", base="main", stage="held", lane=1
    )

    run = fold_all(
        [
            ev.RunStarted(run=1, parallel=2),
            ev.TaskProgressed(progress=held),
            ev.HoldDecided(task=held.task, decision="retry"),
            ev.AlertRaised(number=0, alert=ev.Alert("lane", "stuck", "It is held.", "")),
            ev.TaskProgressed(progress=replace(held, stage="build")),
        ]
    )

    assert (run.stuck, run.decisions) == ((), ())
