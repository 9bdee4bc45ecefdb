"""What staging in an object store costs in requests and bytes, counted on the wire."""

import pytest

import drift_tasks as dt
from drift_tasks.pipeline.shuffle import buckets
from drift_tasks.sources import parquet, source
from tests.pipeline.logs import loan_events, results, write_shuffled
from tests.pipeline.metering import metered, staging_traffic
from tests.pipeline.test_cluster import existing_cluster


@pytest.fixture(scope="module")
def scheduler(s3):
    with existing_cluster(n_workers=2) as client:
        yield client.scheduler.address


def audited(s3, key, log, **options):
    with metered(s3) as (store, requests):
        run = dt.audit(log, store.location(key), **options)
        made = list(requests)
        return results(run), made


def test_a_small_audit_on_a_cluster(s3, scheduler, tmp_path):
    log = write_shuffled(loan_events(), tmp_path / "log.parquet")
    found, requests = audited(s3, "small-traffic", log, scheduler=scheduler)
    assert found == results(dt.audit(log, tmp_path / "out"))
    assert 0 < staging_traffic(requests)[0] <= 100


def test_requests_grow_in_step_with_the_log(s3, scheduler, tmp_path, monkeypatch):
    """Pieces, buckets and partitions are a hundredth of their real size."""
    for module, name in ((parquet, "PIECE_ROWS"), (source, "PIECE_ROWS"), (buckets, "_REMOTE_BUCKET_EVENTS")):
        monkeypatch.setattr(module, name, 20_000)
    counts = []
    for n_pieces in (5, 20):
        log = write_shuffled(loan_events(cases=n_pieces * 1800), tmp_path / "log.parquet")
        found, requests = audited(s3, f"traffic-{n_pieces}", log, scheduler=scheduler, partitions=n_pieces)
        n_requests, written, read = staging_traffic(requests)
        counts.append(n_requests)
    assert found == results(dt.audit(log, tmp_path / "out"))
    assert read <= 1.5 * written
    assert counts[1] <= min(4 * counts[0], 20 * 50)


def test_one_machine_spills_to_its_own_disk(s3, tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "_BUCKET_EVENTS", 5000)
    log = write_shuffled(loan_events(), tmp_path / "log.parquet")
    found, requests = audited(s3, "one-machine", log, partitions=3)
    assert found == results(dt.audit(log, tmp_path / "out"))
    assert not [r for r in requests if "spill" in r.target or (r.method == "GET" and ".arrow" in r.target)]


def test_a_whole_file_comes_with_one_request(s3):
    s3.location("large").write_bytes(data := bytes(3_000_000))
    with metered(s3) as (store, requests):
        assert store.location("large").read_bytes() == data
    assert [request.method for request in requests].count("GET") == 1
