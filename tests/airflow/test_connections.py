"""Connections, and the failures that are worth a retry."""

import json
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest
from airflow.providers.amazon.aws.hooks.base_aws import AwsGenericHook
from airflow.sdk.exceptions import AirflowFailException
from sqlalchemy import make_url

from drift_tasks import simulation
from drift_tasks.errors import InputError
from drift_tasks.mining import Specification
from drift_tasks.operators import (
    DaskHook,
    LearnBaselineOperator,
    MergeResultsOperator,
    PartitionLogOperator,
    connections,
)
from drift_tasks.operators.connections import database, locate
from drift_tasks.pipeline.staging import Staging
from tests.services import HOST, free_ports

NIGHT = datetime(2026, 1, 1, tzinfo=UTC)
CONTEXT = {"dag_run": SimpleNamespace(run_type="manual", logical_date=None, run_after=NIGHT)}


@pytest.fixture
def define(monkeypatch):
    return lambda **fields: monkeypatch.setenv("AIRFLOW_CONN_C", json.dumps(fields))


@pytest.fixture
def lake(define, s3):
    extra = {"endpoint_url": s3.endpoint, "region_name": s3.region}
    define(conn_type="aws", login=s3.access_key, password=s3.secret_key, extra=extra)
    return s3


@pytest.mark.parametrize(
    ("fields", "scheduler"),
    [
        ({"host": "dask"}, "tcp://dask:8786"),
        ({"host": "dask", "port": 1, "extra": {"tls_ca_file": "ca.pem", "tls_key": None}}, "tls://dask:1"),
        ({"host": "tls://dask:2"}, "tls://dask:2"),
    ],
)
def test_a_dask_connection_gives_an_address(define, fields, scheduler):
    define(conn_type="dask", **fields)
    assert DaskHook("c").cluster_options()["scheduler"] == scheduler


def test_a_postgres_connection_keeps_its_password_and_its_demand_for_tls(define):
    define(conn_type="postgres", host=HOST, login="a", password="p@/:%", extra={"sslmode": "verify-full"})
    url = make_url(database("c"))
    assert (url.password, dict(url.query)) == ("p@/:%", {"sslmode": "verify-full"})


def test_a_connection_of_the_wrong_type_is_refused(define):
    define(conn_type="dask", host=HOST)
    with pytest.raises(InputError, match="no SQL database"):
        database("c")
    with pytest.raises(InputError, match="needs type aws"):
        locate("s3://bucket/key", "c")
    define(conn_type="unheard_of")
    with pytest.raises(InputError, match="Install Airflow's provider"):
        database("c")


def test_a_source_on_s3_is_read_through_its_connection(lake, tmp_path):
    simulation.write(lake.location("airflow-in/a.parquet"), simulation.SimulationSettings(cases=100))
    source = f"s3://{lake.bucket}/airflow-in/*.parquet"
    partition = PartitionLogOperator(task_id="t", source=source, source_conn_id="c", out=tmp_path)
    manifest = Staging(partition.staging_folder(partition.execute(CONTEXT))).manifest
    assert (manifest.source, manifest.n_cases, manifest.as_of) == (source, 100, NIGHT)


def test_a_baseline_of_a_log_without_times_is_kept_on_s3(lake, tmp_path):
    (tmp_path / "clean.tab").write_text("open\tclose\n" * 50)
    shared = {"task_id": "t", "out": tmp_path / "out", "out_conn_id": "c"}
    staging = PartitionLogOperator(source=tmp_path / "clean.tab", **shared).execute(CONTEXT)
    file = f"s3://{lake.bucket}/airflow-in/baseline.json"
    assert LearnBaselineOperator(staging=staging, specification=file, **shared).execute(CONTEXT) == file
    assert "open" in {rule.a for rule in Specification.load(lake.location("airflow-in/baseline.json"))}
    assert not list(tmp_path.glob("out/_staging/*"))


def test_a_database_that_is_down_keeps_its_retries(define, tmp_path):
    define(conn_type="postgres", host=HOST, port=free_ports(1)[0], login="a")
    with pytest.raises(ConnectionError):
        PartitionLogOperator(task_id="t", source_conn_id="c", table="events", out=tmp_path).execute(CONTEXT)


@pytest.mark.parametrize(
    "staging", ["{out}/drifts", "{out}/_staging/..", "{out}/_staging/", "/other/_staging/a"]
)
def test_only_a_staging_folder_is_taken_for_one(tmp_path, staging):
    merge = MergeResultsOperator(task_id="t", out=tmp_path, staging=staging.format(out=tmp_path))
    with pytest.raises(AirflowFailException, match="no staging folder"):
        merge.execute(CONTEXT)


def test_lineage_names_a_file_and_the_tables_of_a_query(postgres_url, tmp_path):
    def inputs(**source):
        partition = PartitionLogOperator(task_id="t", out=tmp_path, **source)
        lineage = partition.get_openlineage_facets_on_complete(None)
        return {(dataset.namespace, dataset.name) for dataset in lineage.inputs}

    assert inputs(source=tmp_path / "a.csv") == {("file", str(tmp_path / "a.csv"))}
    server = f"postgres://{HOST}:{make_url(postgres_url).port}"
    assert inputs(source=postgres_url, query="SELECT * FROM shop.events JOIN orders USING (id)") == {
        (server, "postgres.shop.events"),
        (server, "postgres.public.orders"),
    }


@pytest.mark.parametrize(("status", "is_retried"), [(503, True), (429, True), (403, False)])
def test_a_busy_store_keeps_its_retries_and_a_refusal_does_not(define, tmp_path, status, is_retried):
    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.end_headers()

        do_GET = do_HEAD  # noqa: N815

    with HTTPServer((HOST, 0), Refusing) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        extra = {"endpoint_url": f"http://{HOST}:{server.server_port}", "region_name": "us-east-1"}
        define(conn_type="aws", login="a", password="b", extra=extra)
        partition = PartitionLogOperator(
            task_id="t", source="s3://logs/a.csv", source_conn_id="c", out=tmp_path
        )
        with pytest.raises(InputError if is_retried else AirflowFailException):
            partition.execute(CONTEXT)
        server.shutdown()


def test_temporary_credentials_are_renewed_during_a_task(lake, monkeypatch):
    asked, real = [], AwsGenericHook.get_credentials
    monkeypatch.setattr(AwsGenericHook, "get_credentials", lambda hook: asked.append(hook) or real(hook))
    file = locate(f"s3://c@{lake.bucket}/renewed") / "file"
    for seconds in (0, 1, 1000):
        monkeypatch.setattr(connections, "monotonic", lambda seconds=seconds: seconds)
        file.write_bytes(b"1")
    assert len(asked) == 2 and lake.location("renewed/file").exists()


@pytest.mark.parametrize("is_masked", [False, True])
def test_masking_covers_a_tasks_errors(tmp_path, is_masked):
    (tmp_path / "log.csv").write_text("case,activity,time\n1,a,2024-01-01\n2,a,2024-01-02\n3,a,alice\n")
    partition = PartitionLogOperator(
        task_id="t", source=tmp_path / "log.csv", out=tmp_path, mask_case_ids=is_masked
    )
    with pytest.raises(AirflowFailException) as caught:
        partition.execute(CONTEXT)
    assert ("alice" not in str(caught.value)) == is_masked
