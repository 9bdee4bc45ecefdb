"""Audits whose results and staging area are on S3: a server on loopback, with 25 ms added to each request."""

from benchmarks.speed.bench import SMALL
from benchmarks.speed.measure import DRIFT_TASKS, measure
from tests.pipeline.metering import metered, staging_traffic
from tests.pipeline.test_cluster import existing_cluster
from tests.services import s3_server


def object_store(bench):
    """Staging on S3, with 25 ms of latency"""
    yield "events", "on", "seconds", "all requests", "staging's requests", "MB written", "MB read"
    with s3_server() as server, existing_cluster(n_workers=2, memory_limit="2GB") as client:
        places = {"one machine": [], "a cluster": ["--scheduler", client.scheduler.address]}
        measure(DRIFT_TASKS, "audit", bench.log(5 * SMALL), "--out", server.uri("warm"), *places["a cluster"])
        for n_events in (SMALL, bench.large, 5 * bench.large):
            for index, (place, options) in enumerate(places.items()):
                with metered(server, latency=0.025) as (store, requests):
                    out = store.uri(f"out-{n_events}-{index}")
                    measured = measure(DRIFT_TASKS, "audit", bench.log(n_events), "--out", out, *options)
                n_requests, *n_bytes = staging_traffic(requests)
                counts = (len(requests), n_requests, *(round(each / 1e6) for each in n_bytes))
                yield f"{n_events:,}", place, f"{measured.seconds:.1f}", *(f"{count:,}" for count in counts)
