import pytest

from tests.detector.healthy import HEALTHY
from tests.detector.stuck import STUCK


@pytest.mark.parametrize("name", STUCK)
def test_a_stuck_run_is_stopped(name, repo, agent, ralph, record_property):
    script = STUCK[name]
    played = script.play(repo, agent, ralph)
    record_property("run", ("stuck", name, played.exit_code, played.wasted))

    assert played.exit_code == 3
    assert script.stopped_by in played.kinds("stuck")
    assert played.wasted == script.wasted


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_is_left_alone(name, repo, agent, ralph, record_property):
    script = HEALTHY[name]
    played = script.play(repo, agent, ralph)
    record_property("run", ("healthy", name, played.exit_code, 0))

    assert played.exit_code == 0, played.alerts
    assert played.kinds("warning") == script.warns, played.alerts
