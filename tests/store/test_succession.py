"""Jobs that share a default name."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

import drift_tasks as dt
from drift_tasks import store
from tests.store import format_1
from tests.store.staged import day, drift, merge, news_of, publish, stage

NO_SUDO, CHECKED = dt.Rule("Absence", "sudo", n=1), dt.Rule("Exists", "check", n=1)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    pq.write_table(format_1.events(), file := tmp_path_factory.mktemp("source") / "e.parquet")
    return file


@pytest.mark.parametrize(
    "other", [{"by": "region"}, {"keep": "region=north"}, {"lookback": "7d"}, {"activity": "step"}], ids=str
)
def test_two_jobs_keep_their_own_runs_and_findings_in_any_order(tmp_path, other):
    jobs = {"orders": {"drifts": [drift(8)]}, "orders-2": {"options": other}}
    news = []
    for night, order in ((10, jobs), (11, reversed(jobs)), (11, jobs), (9, reversed(jobs))):
        for name in order:
            run = publish(tmp_path, night, **jobs[name])
            assert run.audit == name
            news += filter(None, [news_of(run)])
    assert (len(store.list_runs(tmp_path)), news) == (6, [{"drift": 1}])


def test_a_setting_that_changes_between_nights_keeps_the_memory(tmp_path):
    runs = [
        publish(tmp_path, night, drifts=[drift(8)], options={"lookback": lookback, "tolerance": tolerance})
        for night, lookback, tolerance in ((10, "21d", 0), (11, "30d", 0), (11, "30d", 0.1), (12, "21d", 0))
    ]
    assert [(run.audit, run.n_new["drift"]) for run in runs] == [("orders", 1)] + [("orders", 0)] * 3


def test_jobs_that_race_for_a_name_each_get_one(tmp_path):
    stagings = [stage(tmp_path, 10, options={"by": by}) for by in "abcd"]
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda staging: merge(staging, tmp_path), stagings))
    assert sorted(run.audit for run in runs) == ["orders", "orders-2", "orders-3", "orders-4"]
    assert [store.open_run(tmp_path, run.run_id).settings["by"] for run in runs] == list("abcd")


def test_two_specifications_do_not_replace_each_other(source, tmp_path):
    runs = [dt.screen(source, [rule], tmp_path) for rule in (NO_SUDO, CHECKED, NO_SUDO)]
    assert [run.audit for run in runs] == ["e", "e-2", "e"]
    assert [len(run.table("violations")) for run in runs] == [run.n_violations for run in runs]
    assert runs[0].n_violations == 8 < runs[1].n_violations


def test_a_specification_file_is_one_job_while_it_is_edited_or_dated(source, tmp_path):
    def check(file, rules, night):
        dt.Specification.of(rules).save(tmp_path / file)
        return dt.screen(
            source, dt.Specification.load(tmp_path / file), tmp_path / "out", as_of=day(night)
        ).audit

    assert check("rules-0110.json", [NO_SUDO], 10) == check("rules-0110.json", [NO_SUDO, CHECKED], 10) == "e"
    assert check("other.json", [CHECKED], 11) == "e-2"
    assert check("rules-0111.json", [NO_SUDO], 11) == "e"


def test_each_check_makes_up_for_its_own_missed_nights(source, tmp_path):
    def check(rule, night):
        return dt.screen(source, [rule], tmp_path, as_of=day(night), lookback="1d")

    check(CHECKED, 4), check(NO_SUDO, 4), check(CHECKED, 18)
    assert news_of(check(NO_SUDO, 19)) == {"violation": 4}
