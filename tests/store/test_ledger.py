from itertools import permutations

import pytest

from tests.store.staged import alert_of, column, drift, ledger, publish, stream, violation

SLIDING = {"lookback": "21d"}


def ids(run):
    return column(run, "drifts", "drift_id")


def flags(run, table="drifts"):
    return column(run, table, "is_new")


@pytest.mark.parametrize("nights", list(permutations([21, 24, 43])))
def test_a_drift_has_one_id_in_any_order_of_nights(tmp_path, nights):
    # First it looks sudden, then its ramp shows, and at last the window holds only the ramp's end.
    sightings = {21: drift(20.1), 24: drift(19.5, 23, ["-y", "+x"]), 43: drift(22.6, marks=["-y", "+x"])}
    runs = [publish(tmp_path, night, drifts=[sightings[night]], options=SLIDING) for night in nights]
    assert [flags(run) for run in runs] == [[True], [False], [False]]
    assert {i for run in runs for i in ids(run) + column(run, "changes", "drift_id")} == {ids(runs[0])[0]}
    (entry,) = ledger(runs[0])
    assert (entry["first_run"], entry["last_run"]) == (runs[0].run_id, "orders_20240213T000000Z")


def test_a_rerun_of_the_first_night_still_calls_it_new(tmp_path):
    runs = [publish(tmp_path, night, drifts=[drift(8)]) for night in (10, 11, 10, 11)]
    assert [flags(run) for run in runs] == [[True], [False], [True], [False]]


def test_close_drifts_keep_their_own_ids(tmp_path):
    first = publish(tmp_path, 10, drifts=[drift(8)])
    second = publish(tmp_path, 11, drifts=[drift(7.9, marks=["+z"]), drift(8.02), drift(8.1, marks=["-x"])])
    assert flags(second) == [True, False, True]
    assert ids(second)[1] == ids(first)[0] and len(set(ids(second))) == 3


@pytest.mark.parametrize(
    "other", [drift(8.05, marks=["-x"]), drift(9, marks=["+z"]), drift(27)], ids=["undone", "unlike", "far"]
)
def test_another_drift_does_not_inherit_the_id_of_one_that_is_no_longer_seen(tmp_path, other):
    publish(tmp_path, 10, drifts=[drift(8)], options=SLIDING)
    assert flags(publish(tmp_path, 28, drifts=[other], options=SLIDING)) == [True]


def test_streams_and_audits_do_not_share_findings(tmp_path):
    rows = {"streams": [stream("a"), stream("b")], "drifts": [drift(8, stream="a"), drift(8, stream="b")]}
    runs = [publish(tmp_path, 10, audit=audit, **rows) for audit in ("one", "two")]
    assert len({i for run in runs for i in ids(run)}) == 4
    assert column(runs[0], "changes", "drift_id") == ids(runs[0])


def test_a_withdrawn_drift_that_comes_back_is_not_new(tmp_path):
    first = publish(tmp_path, 10, drifts=[drift(8)])
    second = publish(tmp_path, 11)
    assert ledger(second)[0]["withdrawn_by"] == second.run_id
    assert ledger(publish(tmp_path, 10, drifts=[drift(8)]))[0]["withdrawn_by"] == second.run_id
    third = publish(tmp_path, 12, drifts=[drift(8)])
    assert (ids(third), flags(third), ledger(third)[0]["withdrawn_by"]) == (ids(first), [False], None)


@pytest.mark.parametrize(
    "blind",
    [
        {"night": 28, "options": SLIDING},
        {"night": 40, "options": SLIDING},
        {"night": 9},
        {"night": 11, "streams": [stream(verdict="too_few_cases")]},
    ],
    ids=["at the edge", "slid out", "backfill", "too few cases"],
)
def test_a_run_that_could_not_see_a_drift_does_not_withdraw_it(tmp_path, blind):
    publish(tmp_path, 10, drifts=[drift(8)])
    assert ledger(publish(tmp_path, **blind))[0]["withdrawn_by"] is None


def test_an_episode_that_lasts_becomes_a_new_drift(tmp_path):
    runs = [publish(tmp_path, night, episodes=[drift(8, 8.05 + night / 1000)]) for night in (9, 10)]
    assert [flags(run, "episodes") for run in runs] == [[True], [False]]
    assert column(runs[0], "episodes", "episode_id") == column(runs[1], "episodes", "episode_id")
    assert flags(publish(tmp_path, 11, drifts=[drift(8)])) == [True]


def test_without_times_a_drift_is_known_by_its_position_or_its_first_case(tmp_path):
    untimed = {"start_time": None, "end_time": None}
    sightings = [drift(20, **untimed), drift(20.1, **untimed), drift(2, start_case_id="case-20.1", **untimed)]
    sightings.append(drift(25, **untimed))
    runs = [publish(tmp_path, None, content=str(n), drifts=[row]) for n, row in enumerate(sightings)]
    assert [flags(run) for run in runs] == [[True], [False], [False], [True]]
    assert len({run.run_id for run in runs}) == 4


def test_in_file_order_times_say_nothing_of_the_place(tmp_path):
    for night, moment in ((30, 2), (31, 25)):
        found = drift(moment, start_position=9000 + night, end_position=9000 + night)
        run = publish(tmp_path, night, drifts=[found], options={"order": "file"})
    assert flags(run) == [False]


@pytest.mark.parametrize("nights", list(permutations([10, 11, 12])))
def test_each_violation_is_new_once_in_any_order_of_nights(tmp_path, nights):
    seen, new = set(), []
    for night in nights:
        # An unfinished case's offending event moves as the case grows.
        found = [
            violation("open", night - 0.5, event_index=night),
            violation("a", 9),
            violation("a", 9, "End(z)"),
        ]
        found += [violation(f"day-{n}", n - 0.5) for n in (night - 1, night)]
        run = publish(tmp_path, night, check=True, violations=found)
        seen |= {(row["case_id"], row["rule"]) for row in found}
        new += [(row["case_id"], row["rule"]) for row in run.table("violations").to_pylist() if row["is_new"]]
    assert sorted(new) == sorted(seen)
    assert len(ledger(run)) == len(seen)


@pytest.mark.parametrize("nights", [(10, 11), (11, 10)])
def test_a_case_id_that_is_used_again_in_the_next_file_is_another_case(tmp_path, nights):
    for night in nights * 2:
        rows = {
            "streams": [stream(first=night - 1, last=night)],
            "violations": [violation("alice", night - 0.5)],
        }
        run = publish(tmp_path, night, check=True, **rows)
        assert flags(run, "violations") == [True]
    assert [entry["withdrawn_by"] for entry in ledger(run)] == [None, None]


def test_violations_without_times_are_told_apart_by_their_event(tmp_path):
    publish(tmp_path, None, content="1", check=True, violations=[violation("0"), violation("1")])
    found = [violation("0"), violation("1", event_index=4), violation("2", event_index=None)]
    assert flags(publish(tmp_path, None, content="2", check=True, violations=found), "violations") == [
        False,
        True,
        True,
    ]
    assert (
        flags(publish(tmp_path, None, content="3", check=True, violations=found), "violations") == [False] * 3
    )


def test_a_violation_is_withdrawn_only_by_a_run_that_checked_its_case(tmp_path):
    options = {"lookback": "2d"}
    publish(
        tmp_path,
        10,
        check=True,
        options=options,
        violations=[violation("old", 8.5), violation("mended", 9.5)],
    )
    run = publish(tmp_path, 11, check=True, options=options, streams=[stream(last=11)])
    assert {e["case_id"]: e["withdrawn_by"] for e in ledger(run)} == {"old": None, "mended": run.run_id}
    assert alert_of(run).counts == {"violation": 1}
