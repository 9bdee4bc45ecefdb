"""The real hooks of the cloud platforms. Their credentials reach the engine or the store."""

import json
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
import sqlalchemy as sa
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

import drift_tasks as dt
from drift_tasks import simulation
from drift_tasks.operators import connections
from drift_tasks.operators.connections import database, locate
from drift_tasks.store import warehouse
from tests.services import HOST

pytestmark = pytest.mark.usefixtures("loopback_only")

KEY = rsa.generate_private_key(65537, 2048)
ACCOUNT = "audits@project.invalid"


def key_as(encoding):
    return KEY.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


@pytest.fixture
def define(monkeypatch):
    return lambda **fields: monkeypatch.setenv("AIRFLOW_CONN_C", json.dumps(fields))


class InterceptedError(Exception):
    pass


def driver_arguments(engine):
    """What the engine hands its driver, which is not called."""

    @sa.event.listens_for(engine, "do_connect")
    def intercept(dialect, record, arguments, options):
        raise InterceptedError(options)

    with pytest.raises(InterceptedError) as caught:
        engine.connect()
    return caught.value.args[0]


def test_snowflake_gets_its_private_key_and_role(define):
    extra = {"account": "tests", "database": "lake", "warehouse": "small", "role": "auditor"}
    extra["private_key_content"] = key_as(serialization.Encoding.PEM).decode()
    define(conn_type="snowflake", login="ann", schema="shop", extra=extra)
    given = driver_arguments(database("c"))
    assert (given["private_key"], given["role"]) == (key_as(serialization.Encoding.DER), "auditor")


def test_databricks_gets_its_token_and_catalog(define):
    extra = {"http_path": "/sql/1.0/warehouses/a", "catalog": "lake"}
    define(conn_type="databricks", host=HOST, password="dapi-secret", schema="shop", extra=extra)
    given = driver_arguments(database("c"))
    assert given.items() >= {"access_token": "dapi-secret", "schema": "shop", **extra}.items()


def test_trino_gets_its_extras(define):
    extra = {"protocol": "https", "auth": "jwt", "jwt__token": "secret", "catalog": "lake"}
    define(conn_type="trino", host=HOST, port=9, login="ann", extra=extra)
    connection = database("c").pool._creator()
    assert (connection.http_scheme, connection.auth.token, connection.catalog) == ("https", "secret", "lake")


def test_mysql_is_read_and_loaded_through_its_hook(define, mariadb_url, tmp_path):
    log = simulation.simulate(simulation.SimulationSettings(cases=100)).to_arrow().to_pandas()
    log.to_sql("hooked", mariadb_url, index=False)
    url = sa.make_url(mariadb_url)
    login = {"host": url.host, "port": url.port, "login": url.username, "password": url.password}
    define(conn_type="mysql", schema="shop", extra={"client": "mysql-connector-python"}, **login)
    run = dt.audit(database("c"), tmp_path, table="hooked")
    assert run.n_cases == 100 and warehouse.load(run, database("c"))["runs"] == 1


@pytest.fixture
def service_account():
    """Its tokens come from a server on loopback, which numbers them."""
    issued = []

    class Tokens(BaseHTTPRequestHandler):
        def do_POST(self):
            issued.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"access_token": f"token-{len(issued)}", "expires_in": 3600}).encode()
            )

    with HTTPServer((HOST, 0), Tokens) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "type": "service_account",
            "project_id": "project",
            "client_email": ACCOUNT,
            "private_key": key_as(serialization.Encoding.PEM).decode(),
            "token_uri": f"http://{HOST}:{server.server_port}/token",
        }
        server.shutdown()


@pytest.mark.parametrize("conn_type", ["gcpbigquery", "google_cloud_platform"])
@pytest.mark.parametrize("acting_as", [None, "other@project.invalid"])
def test_bigquery_runs_as_the_connections_account(define, service_account, conn_type, acting_as):
    define(conn_type=conn_type, extra={"keyfile_dict": service_account, "impersonation_chain": acting_as})
    client = driver_arguments(database("c"))["client"]
    assert (client.project, client._credentials.service_account_email) == ("project", acting_as or ACCOUNT)


def audit_there(root):
    simulation.write(locate(f"{root}/log.parquet", "c"), simulation.SimulationSettings(cases=100))
    run = dt.audit(locate(f"{root}/log.parquet", "c"), locate(f"{root}/out", "c"))
    assert dt.open_run(locate(str(run.out), "c")).n_cases == 100


def test_gcs_gets_a_token_that_is_renewed(define, service_account, gcs, monkeypatch):
    monkeypatch.setenv("CLOUD_STORAGE_EMULATOR_ENDPOINT", f"http://{gcs.authority}")
    define(conn_type="google_cloud_platform", extra={"keyfile_dict": service_account})
    location = locate("gs://logs/hooked", "c")
    for n, seconds in enumerate((0, 1, 1000), 1):
        monkeypatch.setattr(connections, "monotonic", lambda seconds=seconds: seconds)
        (options,) = (location / "a").filesystem.__reduce__()[1]
        assert options["access_token"] == f"token-{max(n - 1, 1)}"
        assert options["credential_token_expiration"] > datetime.now(UTC)
    audit_there("gs://logs/hooked")


@pytest.mark.parametrize("form", ["password", "connection_string"])
def test_azure_gets_its_key(define, azure, form):
    endpoint = f"http://{azure.authority}/tests"
    if form == "password":
        define(conn_type="wasb", host=endpoint, login="tests", password=azure.key)
    else:
        text = f"AccountName=tests;AccountKey={azure.key};BlobEndpoint={endpoint}"
        define(conn_type="wasb", extra={"connection_string": text})
    audit_there(f"abfs://logs/{form}")
