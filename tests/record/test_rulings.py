from msgspec.structs import replace

from ralph_tui.record import events as ev
from ralph_tui.record.fold import fold_all


def test_a_ruling_that_beats_its_lanes_alert_leaves_no_alert_behind():
    held = ev.Track(task=ev.TaskRef("key", "One"), branch="b", base="main", stage="held", lane=1)

    run = fold_all(
        [
            ev.RunStarted(run=1, parallel=2),
            ev.TrackChanged(track=held),
            ev.Ruled(task=held.task, ruling="retry"),
            ev.AlertRaised(number=0, alert=ev.Alert("lane", "stuck", "It is held.", "")),
            ev.TrackChanged(track=replace(held, stage="build")),
        ]
    )

    assert (run.stuck, run.ruled) == ((), None)
