"""Under a real scheduler and API server, with PostgreSQL, S3 and a Dask cluster of two workers over TLS."""

import html
import json
import re
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pytest
import sqlalchemy as sa
from distributed import Event

from drift_tasks import simulation
from drift_tasks.location import Location
from drift_tasks.pipeline.staging import Staging
from drift_tasks.store import list_runs, open_run
from drift_tasks.store.atomic import list_files
from drift_tasks.tables import TABLES
from tests.airflow.stack import running_stack, wait_for

NIGHT = datetime(2025, 3, 1, tzinfo=UTC)
# The drift is at case 1,200, on about 10 February; the log goes on beyond NIGHT.
LOG = simulation.SimulationSettings.parse(cases=2400, drifts=1, period="80d")
MERGE = "drift_audit.merge"


@pytest.fixture(scope="module")
def database(postgres_url):
    engine = sa.create_engine(postgres_url.replace("://", "+psycopg://"), poolclass=sa.NullPool)
    simulation.simulate(LOG).to_arrow().to_pandas().to_sql("events", engine, schema="public", index=False)
    return engine


@pytest.fixture(scope="module")
def stack(tmp_path_factory, database, s3):
    folder = tmp_path_factory.mktemp("airflow")
    simulation.write(folder / "events.parquet", LOG)
    url = database.url
    connections = {
        "database": {"conn_type": "postgres", "host": url.host, "port": url.port, "schema": url.database}
        | {"login": url.username, "password": url.password},
        "lake": {"conn_type": "aws", "login": s3.access_key, "password": s3.secret_key}
        | {"extra": json.dumps({"endpoint_url": s3.endpoint, "region_name": s3.region})},
    }
    with running_stack(folder, {"TEST_OUT": f"s3://{s3.bucket}/airflow"}) as stack:
        for conn_id, fields in connections.items():
            stack.call("POST", "/connections", connection_id=conn_id, **fields)
        yield stack


@pytest.fixture(scope="module")
def nightly(stack):
    stack.unpause("downstream")
    stack.unpause("nightly")
    return stack.runs("nightly", "scheduled")[0].finish()


@pytest.fixture(scope="module")
def published(nightly, s3):
    return open_run(s3.location("airflow"))


def test_the_night_is_published_and_its_staging_removed(published):
    assert (published.audit, published.as_of) == ("events", NIGHT)
    (drift,) = published.table("drifts").to_pylist()
    assert abs(int(drift["start_case_id"]) - 1200) <= 10
    assert len(published.table("rules")) > 0
    assert not list_files(published.out / "_staging", recursive=True)  # SeaweedFS keeps empty folders.


def test_the_cluster_computed_and_the_log_shows_progress(stack, nightly):
    n_executed = stack.dask.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(n_executed) == 2 and sum(n_executed.values()) > 0
    steps = (
        "Waiting for a Dask worker",
        "Reading events",
        "Ordering cases",
        "Detecting drifts",
        "Mining rules",
    )
    assert not [step for step in steps if f"{step}: 0 of" not in nightly.logs()]


def test_the_warehouse_holds_the_run(published, database):
    with database.connect() as connection:
        counts = {
            name: connection.scalar(sa.text(f"SELECT count(*) FROM audits.drift_{name}")) for name in TABLES
        }
    assert counts == {name: len(table) for name, table in published.tables().items()}


def test_the_asset_triggers_a_dag_with_the_summary(stack, published):
    assert stack.runs("downstream", "asset_triggered")[0].finish().xcom("read_summary") == published.summary()


def test_each_notifier_hears_once_through_a_retry_and_a_rerun(stack, nightly, published):
    assert {task["task_id"]: task["try_number"] for task in nightly.tasks()}["drift_audit.alert"] == 2
    stack.call("POST", f"{nightly.path}/clear", dry_run=False)
    assert min(task["try_number"] for task in nightly.finish().tasks()) == 2
    assert [run.run_id for run in list_runs(published.out)] == [published.run_id]
    for channel in ("chat", "mail"):
        (text,) = map(json.loads, (stack.folder / f"{channel}.jsonl").read_text().splitlines())
        assert published.table("drifts")["summary"][0].as_py() in text
        assert "drift" in as_user(stack, "viewer", text.rpartition("Report: ")[2]).raise_for_status().text


def test_no_credential_is_in_xcoms_rendered_fields_logs_or_lineage(stack, nightly, database, s3):
    shown = [nightly.logs(), (stack.folder / "lineage.jsonl").read_text()]
    for task in nightly.tasks():
        path = f"/taskInstances/{task['task_id']}"
        fields = nightly.get(path)["rendered_fields"]  # Airflow 3.2 leaves them out of a list.
        keys = [entry["key"] for entry in nightly.get(f"{path}/xcomEntries")["xcom_entries"]]
        xcoms = json.dumps([nightly.get(f"{path}/xcomEntries/{key}")["value"] for key in keys])
        assert len(xcoms) < 2000 and fields["out_conn_id"] == "lake"
        shown += [xcoms, json.dumps(fields)]
    assert not [secret for secret in (database.url.password, s3.secret_key) if secret in "".join(shown)]


def test_lineage_leads_from_the_source_table_to_the_warehouse(stack, nightly, database, s3):
    def completed():
        events = map(json.loads, (stack.folder / "lineage.jsonl").read_text().splitlines())
        jobs = {event["job"]["name"]: event for event in events if event["eventType"] == "COMPLETE"}
        return "nightly.drift_audit.load_warehouse" in jobs and jobs

    def datasets(task, side):
        return {
            (dataset["namespace"], dataset["name"]) for dataset in jobs[f"nightly.drift_audit.{task}"][side]
        }

    jobs, server = wait_for(completed), f"postgres://{database.url.host}:{database.url.port}"
    assert datasets("partition", "inputs") == {(server, "postgres.public.events")}
    assert datasets("partition", "outputs") == datasets("merge", "inputs") != set()
    assert datasets("merge", "outputs") == {(f"s3://{s3.bucket}", f"airflow/{name}") for name in TABLES}
    assert datasets("merge", "outputs") == datasets("load_warehouse", "inputs")
    assert (server, "postgres.audits.drift_drifts") in datasets("load_warehouse", "outputs")


def as_user(stack, user, url):
    """With the cookie that a browser would send."""
    return httpx.get(url, headers={"Cookie": f"_token={stack.login(user)}"}, timeout=120)


@pytest.fixture(scope="module")
def link(nightly):
    return wait_for(lambda: nightly.get(f"/taskInstances/{MERGE}/links")["extra_links"]["Drift report"])


def test_the_link_opens_the_report_in_a_sandbox(stack, link, published):
    answer = as_user(stack, "viewer", link)
    assert answer.content == published.report.read_bytes()
    assert answer.headers["Content-Security-Policy"].startswith("sandbox allow-scripts;")


def test_the_report_needs_a_login_and_the_dags_permission(stack, link):
    assert httpx.get(link, timeout=120).status_code == 401
    assert as_user(stack, "neighbour", link).status_code == 403
    for other in ("downstream", "~"):
        assert as_user(stack, "neighbour", link.replace("/nightly/", f"/{other}/")).status_code == 404


def test_the_index_shows_each_user_only_the_audits_of_their_dags(stack, link, published):
    (plugin,) = [p for p in stack.call("GET", "/plugins")["plugins"] if p["name"] == "drift_tasks"]
    index, (summary,) = plugin["external_views"][0]["href"], published.table("drifts")["summary"].to_pylist()
    assert httpx.get(index, timeout=120).status_code == 401
    shown, hidden = (
        html.unescape(as_user(stack, user, index).raise_for_status().text) for user in ("viewer", "neighbour")
    )
    night = re.search(r'href="([^"]*/report[^"]*)"', shown)[1]
    assert as_user(stack, "viewer", night).content == published.report.read_bytes()
    assert summary in shown and summary not in hidden and "/report" not in hidden


@pytest.mark.parametrize("name", ["../../passwords.json", "/passwords.json", "x' OR '1'='1", "%", "", "\0"])
@pytest.mark.parametrize("field", ["run_id", "task_id"])
def test_a_crafted_name_reaches_no_file(stack, link, field, name):
    assert stack.api.get(httpx.URL(link).copy_set_param(field, name)).status_code in (404, 422)


def test_an_edited_xcom_reaches_no_other_dags_report(stack, nightly):
    theirs = nightly.get(f"/taskInstances/{MERGE}/xcomEntries/drift_tasks_report")["value"]
    own = stack.runs("downstream", "asset_triggered")[0].finish()
    entries = f"{own.path}/taskInstances/read_summary/xcomEntries"
    stack.call("POST", entries, key="drift_tasks_report", value=theirs)
    query = {"run_id": own.facts["dag_run_id"], "task_id": "read_summary"}
    link = httpx.URL(f"{stack.url}/drift-tasks/dags/downstream/report", params=query)
    assert as_user(stack, "neighbour", link).status_code == 404
    assert "/report" not in as_user(stack, "neighbour", f"{stack.url}/drift-tasks/audits").text
    stack.call(
        "PATCH", f"{entries}/drift_tasks_report", value=theirs | {"run_id": f"../runs/{theirs['run_id']}"}
    )
    assert as_user(stack, "neighbour", link).status_code == 404


def as_of(run):
    return Staging(Location.of(run.finish().xcom("partition"))).manifest.as_of


def test_each_kind_of_run_has_its_own_as_of(stack):
    day = timedelta(days=1)
    dated = stack.trigger("by_the_clock", logical_date=(NIGHT - 2.5 * day).isoformat())
    dateless = stack.trigger("by_the_clock")
    nights = {"from_date": (NIGHT - 6 * day).isoformat(), "to_date": (NIGHT - 5 * day).isoformat()}
    stack.call("POST", "/backfills", dag_id="by_the_clock", run_backwards=True, **nights)
    stack.unpause("by_an_asset")
    (asset,) = wait_for(lambda: stack.call("GET", "/assets?name_pattern=events")["assets"])
    stack.call("POST", "/assets/events", asset_id=asset["id"])

    assert as_of(dated) == NIGHT - 2.5 * day
    assert [as_of(run) for run in stack.runs("by_the_clock", "backfill", 2)] == [
        NIGHT - 6 * day,
        NIGHT - 5 * day,
    ]
    for run in (dateless, *stack.runs("by_an_asset", "asset_triggered")):
        assert run.facts["logical_date"] is None
        assert as_of(run) == datetime.fromisoformat(run.facts["run_after"])


def test_bad_input_fails_without_retries_and_without_showing_its_password(stack, database, postgres_url):
    stack.call("POST", "/variables", key="address", value=postgres_url)
    run = stack.trigger("bad_input").finish("failed")
    (task,) = run.tasks()
    assert task["try_number"] == 1
    assert "absent" in run.logs()
    assert database.url.password not in run.logs() + json.dumps(run.get("/taskInstances/partition"))
    assert not list(stack.folder.glob("bad/_staging/*"))


def test_a_gate_stops_only_the_run_with_a_new_drift(stack):
    tasks = stack.trigger("gates").finish("failed").tasks()
    ends = {(task["task_id"], task["map_index"]): (task["state"], task["try_number"]) for task in tasks}
    assert ends["gated.go_on", 0][0] == "success"
    assert ends["gated.drift_audit.alert", 1] == ("failed", 1)
    assert ends["gated.go_on", 1][0] == "upstream_failed"


@contextmanager
def busy_workers(dask):
    """So that a DAG's work stays on the scheduler. Gives a function that counts that work."""
    release = Event("release", dask)
    release.clear()
    holds = [dask.submit(Event.wait, release, workers=[worker], pure=False) for worker in dask.nthreads()]
    wait_for(lambda: all(dask.run(lambda dask_worker: dask_worker.state.executing_count).values()))
    try:
        yield lambda: dask.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) - len(holds)
    finally:
        release.set()


@pytest.mark.parametrize(
    ("dag_id", "cause"), [("killed", "was cancelled"), ("timed_out", "AirflowTaskTimeout")]
)
def test_a_kill_or_timeout_cancels_the_dask_work(stack, dag_id, cause):
    with busy_workers(stack.dask) as n_waiting:
        run = stack.trigger(dag_id)
        wait_for(n_waiting)
        if dag_id == "killed":
            stack.call("PATCH", f"{run.path}/taskInstances/partition", new_state="failed")
        wait_for(lambda: cause in run.logs(), 120)
        wait_for(lambda: n_waiting() == 0, 60)
    run.finish("failed")
    assert not list(stack.folder.glob(f"{dag_id}/_staging/*"))


def test_the_embedded_cluster_works_under_the_scheduler(stack):
    run = stack.trigger("embedded", source=str(stack.folder / "events.parquet")).finish()
    (start,) = open_run(stack.folder / "embedded", run.xcom(MERGE)["run_id"]).table("drifts")[
        "start_position"
    ]
    assert abs(start.as_py() - 1200) <= 10
    assert run.xcom(MERGE)["n_silent"] == 1  # The log ended long before this run.


def test_c2d2_finds_the_nine_drifts_of_cb5k(stack, public_data):
    run = stack.trigger("embedded", source=str(public_data / "drift/maaradji/cb5k.csv.gz")).finish()
    starts = open_run(stack.folder / "embedded", run.xcom(MERGE)["run_id"]).table("drifts")["start_position"]
    errors = [
        abs(found - true) for found, true in zip(starts.to_pylist(), range(500, 5000, 500), strict=True)
    ]
    assert sum(errors) / len(errors) <= 5


def test_the_audit_example_runs_as_it_is(stack):
    stack.unpause("drift_audit")
    (run,) = stack.runs("drift_audit", "scheduled")
    summary = run.finish().xcom(MERGE)
    assert summary["as_of"] == datetime.fromisoformat(run.facts["logical_date"]).isoformat()
    assert (summary["n_drifts"], summary["n_silent"]) == (1, 0)


def test_the_screening_example_screens_each_night_and_rolls_forward(stack):
    stack.unpause("rule_screening")
    first = stack.runs("rule_screening", "scheduled")[0].finish()
    second = stack.trigger("rule_screening").finish()
    states = {task["task_id"]: task["state"] for task in second.tasks()}
    assert (states["baseline.learn"], states["upkeep.learn"]) == ("skipped", "success")
    assert len(list((stack.folder / "flagged").iterdir())) == 2
    for run in (first, second):
        found = open_run(stack.folder / "screening", run.xcom("screening.merge")["run_id"])
        # Of a day's 1,500 sessions, about 7 are tampered with, and the budget allows 15.
        assert 3 <= len(found.table("violations")["case_id"].unique()) <= 40


def test_airflow_knows_the_provider_and_tests_its_connection(stack):
    providers = stack.call("GET", "/providers")["providers"]
    assert "airflow-provider-drift-tasks" in {provider["package_name"] for provider in providers}
    (form,) = [
        hook
        for hook in stack.api.get("/ui/connections/hook_meta").json()
        if hook["connection_type"] == "dask"
    ]
    assert set(form["extra_fields"]) == {"tls_ca_file", "tls_cert", "tls_key"}
    environment = stack.environment | {"AIRFLOW__CORE__TEST_CONNECTION": "Enabled"}
    command = ["airflow", "connections", "test", "dask_default"]
    assert "Connection success" in subprocess.check_output(command, env=environment, text=True)
