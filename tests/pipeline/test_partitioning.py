"""Results never depend on the partitions, the buckets or the workers."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import drift_tasks as dt
from drift_tasks.location import Location
from drift_tasks.log.eventlog import Span
from drift_tasks.pipeline import jobs
from drift_tasks.pipeline.runtime import runner as cluster
from drift_tasks.pipeline.shuffle import buckets
from drift_tasks.pipeline.stages import detect
from drift_tasks.pipeline.staging import Staging
from drift_tasks.settings import DetectSettings, StagingSettings
from tests.pipeline.logs import loan_events, results, with_streams, write_shuffled


@pytest.fixture(scope="module")
def streams_file(tmp_path_factory):
    small = {f"small {seed}": loan_events(cases=40, drifts=0, seed=seed) for seed in range(6)}
    events = with_streams(
        big=loan_events(noise=0.02), medium=loan_events(cases=900, drifts=1, seed=1), **small
    )
    return write_shuffled(events, tmp_path_factory.mktemp("logs") / "events.parquet")


@pytest.mark.parametrize(
    "options",
    [{}, {"order": "end"}, {"method": "c2d2", "window": 100}, {"method": "crier"}, {"method": "r-crier"}],
    ids=str,
)
def test_any_number_of_partitions(streams_file, tmp_path, options):
    one, three, sixteen = (
        results(dt.audit(streams_file, tmp_path / str(n), by="tenant", partitions=n, **options))
        for n in (1, 3, 16)
    )
    assert one["drifts"] and one["rules"] and one["conformance"]
    assert one == three == sixteen


def test_any_number_of_workers_and_buckets(streams_file, tmp_path, monkeypatch):
    on_threads = results(dt.audit(streams_file, tmp_path / "threads", by="tenant"))
    monkeypatch.setattr(buckets, "_BUCKET_EVENTS", 4000)
    for workers in (1, 2):
        run = dt.audit(streams_file, tmp_path / str(workers), by="tenant", workers=workers, partitions=5)
        assert results(run) == on_threads


def test_waves_of_buckets_over_chunks_whose_codes_grow_wider(tmp_path, monkeypatch):
    rows = np.arange(30_000)
    cases, steps = np.random.default_rng(0).integers(2000, size=len(rows)), rows // 100
    events = pa.table({"case": cases.astype(str), "activity": steps.astype(str)})
    pq.write_table(events, source := tmp_path / "log.parquet", row_group_size=3000)
    traces = {}
    for case, step in zip(cases.tolist(), steps.tolist(), strict=True):
        traces.setdefault(case, []).append(str(step))
    expected = list(map(tuple, traces.values()))

    for name, value in (("_BUCKET_EVENTS", 1000), ("_BATCH_BYTES", 1000), ("_SMALL_PARCEL_BYTES", 1000)):
        monkeypatch.setattr(buckets, name, value)
    assert buckets.Spill.of(Location.of(tmp_path), len(rows), 1).n_waves > 1
    with jobs.staged(source, StagingSettings(partitions=3)) as (staging, _):
        assert Staging(staging).regime_log("all", Span(0, len(expected))).traces() == expected
    assert dt.read_log(source).traces() == expected


@pytest.mark.parametrize("options", [{}, {"method": "c2d2", "window": 100}], ids=str)
def test_a_drift_on_a_partition_boundary(tmp_path, options):
    traces = ["abcd"] * 1024 + ["acbd"] * 1024
    source = tmp_path / "events.parquet"
    pq.write_table(
        pa.table({"case": np.repeat(np.arange(len(traces)), 4), "activity": list("".join(traces))}), source
    )
    with jobs.staged(source, StagingSettings(partitions=16)) as (staging, _):
        assert 1024 in Staging(staging).partitions.bounds
    whole, cut = (results(dt.audit(source, tmp_path / str(n), partitions=n, **options)) for n in (1, 16))
    assert [drift["start_position"] for drift in cut["drifts"]] == [1024]
    assert whole == cut


def test_an_audit_agrees_with_the_verbs_in_memory(streams_file, tmp_path):
    run = dt.audit(streams_file, tmp_path, by="tenant", partitions=4)
    log = dt.read_logs(streams_file, "tenant")["big"]
    published = [row for row in run.table("drifts").to_pylist() if row["stream"] == "big"]
    assert [(row["start_position"], row["start_time"], row["summary"]) for row in published] == [
        (drift.start, drift.start_time, drift.summary) for drift in dt.detect(log)
    ]


def test_a_check_under_any_partitioning(streams_file, tmp_path):
    rules = dt.baseline(dt.read_log(loan_events(cases=500, drifts=0)))
    whole, cut = (
        results(dt.screen(streams_file, rules, tmp_path / str(n), by="tenant", partitions=n)) for n in (1, 16)
    )
    assert whole == cut
    published = [
        (row["case_id"], row["position"], row["rule"]) for row in cut["violations"] if row["stream"] == "big"
    ]
    in_memory = dt.check(dt.read_logs(streams_file, "tenant")["big"], rules).to_pylist()
    assert published
    assert published == [(row["case_id"], row["position"], row["rule"]) for row in in_memory]


def test_many_streams_move_the_work_from_threads_to_a_cluster(streams_file, tmp_path, monkeypatch):
    on_threads = results(dt.audit(streams_file, tmp_path / "threads", by="tenant"))
    monkeypatch.setattr(cluster, "count_workers", lambda: 2)
    monkeypatch.setattr(detect, "_SECONDS_A_STREAM", 10)
    with jobs.staged(streams_file, StagingSettings(by="tenant")) as (staging, runner):
        assert runner.map(lambda _: os.getpid(), [0]) == [os.getpid()]
        detect.find_drifts(staging, DetectSettings(), runner)
        assert runner.map(lambda _: os.getpid(), [0]) != [os.getpid()]
    assert results(dt.audit(streams_file, tmp_path / "cluster", by="tenant")) == on_threads
