import json

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import drift_tasks as dt
from drift_tasks.cli import main
from drift_tasks.simulation import Strike, office
from drift_tasks.store.entering import Memory, enter_run
from drift_tasks.store.ledger import Viewpoint
from drift_tasks.tables import TABLES
from tests.calendar.support import STRUCK, alerts, day, quiet_office
from tests.store.staged import stream


@pytest.fixture(scope="module")
def changed():
    north = {"region": "north"}
    return office(
        100, [Strike("new_step", STRUCK, segment=north), Strike("wait", STRUCK, "Deliver", 2)], seed=5
    )


def test_a_replay_lists_what_audits_find_new(changed, tmp_path):
    settings, new = {"lookback": "60d", "by": "region"}, []
    for night in range(66, 79, 3):
        run = dt.audit(changed, tmp_path, as_of=day(night), **settings)
        rows = run.table("findings").filter(pc.field("is_new") & pc.field("cause_id").is_null()).to_pylist()
        new += [(day(night), row["stream"], row["changed_at"], row["summary"]) for row in rows]
    replayed = alerts(changed, 66, every="3d", as_of=day(78), by="region")
    assert len(new) >= 4
    assert sorted(new) == sorted((a["as_of"], a["stream"], a["changed_at"], a["summary"]) for a in replayed)


def test_quiet_nights_add_nothing_to_what_a_replay_carries():
    memory, judged = Memory(), pa.Table.from_pylist([stream()], TABLES["streams"].schema)
    for night in range(5):
        memory = enter_run(
            {"streams": judged}, memory, Viewpoint("replay", f"replay-{night}", day(night), None, "start")
        ).told()
        assert not len(memory.ledger) and max(column.num_chunks for column in memory.ledger.columns) <= 1


def test_a_replay_refuses_what_it_cannot_do():
    with pytest.raises(dt.InputError, match="Change every or start"):
        dt.replay(quiet_office(), every="1s")
    with pytest.raises(dt.InputError, match="needs event times"):
        dt.replay(quiet_office().select(["case_id", "activity"]), timestamp="none")


def test_two_draws_of_one_process_do_not_differ():
    assert not dt.compare(*(dt.read_log(office(45, seed=seed), attributes="auto") for seed in (1, 2)))


def test_two_logs_differ_in_flow_time_and_data():
    strikes = [Strike("skip", 0), Strike("wait", 0), Strike("amount", 0)]
    before, after = (dt.read_log(office(45, s, seed=len(s)), attributes="auto") for s in ([], strikes))
    found = dt.compare(before, after)
    assert (found.changes[0].a, found.changes[0].share_after) == (
        "Check credit",
        pytest.approx(0.6, abs=0.05),
    )
    assert {(s.measure, s.activity or s.attribute) for s in found.shifts} == {
        ("wait", "Receive payment"),
        ("level", "amount"),
    }


def test_logs_without_times_or_common_activities_are_compared():
    before, after = (dt.EventLog.from_traces([trace] * 50) for trace in ("ab", "cd"))
    assert {(c.a, c.change) for c in dt.compare(before, after).changes if c.subject == "activity"} == {
        ("a", "vanished"),
        ("b", "vanished"),
        ("c", "appeared"),
        ("d", "appeared"),
    }


@pytest.mark.parametrize(
    ("options", "slower"),
    [(["--at", day(STRUCK).isoformat()], ["Deliver"]), (["--by", "region", "--values", "south,north"], [])],
)
def test_the_command_compares_periods_and_segments(changed, tmp_path, capsys, options, slower):
    pq.write_table(changed, tmp_path / "log.parquet")
    assert main(["compare", str(tmp_path / "log.parquet"), "--json", *options]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["changes"][0]["a"], found["changes"][0]["change"]) == ("Check fraud", "appeared")
    assert [shift["activity"] for shift in found["shifts"] if shift["measure"] == "wait"] == slower
