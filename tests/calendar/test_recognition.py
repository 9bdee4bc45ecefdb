"""A finding is known only if it is the same change at the same time."""

import pyarrow.compute as pc
import pytest

import drift_tasks as dt
from drift_tasks.simulation import Strike, office
from tests.calendar.support import alerts, day, quiet_office


def without(activity, since):
    return quiet_office().filter((pc.field("activity") != activity) | (pc.field("timestamp") < day(since)))


@pytest.mark.parametrize("lookback", ["60d", None])
@pytest.mark.parametrize(("activity", "since"), [("Check credit", 77), ("Ship", 66)])
def test_a_withdrawn_drift_does_not_take_over_a_real_one(tmp_path, lookback, activity, since):
    def are_new(events, night):
        run = dt.audit(events, tmp_path, name="orders", as_of=day(night), lookback=lookback)
        return run.table("drifts")["is_new"].to_pylist()

    assert are_new(without("Check credit", 65), 67) == [True]
    assert are_new(quiet_office(), 68) == []
    assert are_new(without(activity, since), 80) == [True]
    assert are_new(without(activity, since), 85) == [False]


def test_a_change_that_comes_again_is_news_again():
    strikes = [Strike("new_step", 63.4, until=65.4), Strike("new_step", 84.4)]
    first, second = alerts(office(90, strikes, seed=5), first=64)
    assert (first["status"], second["status"], second["as_of"] <= day(88)) == ("ended", "open", True)


def test_a_change_is_not_told_again_as_it_leaves_the_window():
    strikes = [Strike("skip", 63.4), Strike("wait", 70, until=95)]
    found = alerts(office(150, strikes, seed=5), first=64, every="3d")
    assert [(alert["kind"], alert["status"]) for alert in found] == [("drift", "open"), ("shift", "ended")]
