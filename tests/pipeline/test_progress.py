import logging

import pytest

from drift_tasks.pipeline.runtime import progress
from drift_tasks.pipeline.runtime.runner import open_runner
from drift_tasks.settings import ClusterSettings


@pytest.fixture
def lines(caplog, monkeypatch):
    monkeypatch.setattr(progress.logger, "propagate", True)  # The command line turns it off.
    caplog.set_level(logging.INFO, progress.logger.name)
    return lambda: caplog.messages


def test_a_step_is_quiet_for_two_seconds_and_then_logs_every_ten(lines, monkeypatch):
    now = 0
    monkeypatch.setattr(progress, "monotonic", lambda: now)
    step = progress.Progress("Reading")
    step.advance(added=20)
    while now < 20:
        now += 1
        step.advance(done=1)
    assert lines() == ["Reading: 2 of 20 tasks done", "Reading: 12 of 20 tasks done"]


def test_without_a_quiet_time_each_step_is_logged_before_its_work(lines):
    with open_runner(ClusterSettings(), quiet_seconds=0) as runner, runner.step("Outer"):
        with runner.step("Inner"):
            assert runner.map(lambda _: lines(), [0]) == [["Inner: 0 of 1 tasks done"]]
        assert runner.map(lambda _: lines()[-1], [0]) == ["Outer: 0 of 1 tasks done"]
