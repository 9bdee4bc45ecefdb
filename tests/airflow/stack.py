"""The stack of docker/compose.yaml, run as processes on loopback with that file's commands and settings."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx
import psutil
import yaml
from cryptography.fernet import Fernet
from distributed import Client, Security

from tests.services import HOST, free_ports, postgres_server

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"]
USERS = {"admin": "admin", "viewer": "viewer", "neighbour": "viewer"}


def wait_for(get, seconds=600):
    deadline = time.monotonic() + seconds
    while not (value := get()):
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(1)
    return value


@dataclass
class Stack:
    folder: Path
    url: str
    environment: dict
    dask: Client | None = None
    api: httpx.Client | None = None

    def login(self, user):
        password = json.loads((self.folder / "passwords.json").read_text())[user]
        answer = httpx.post(
            f"{self.url}/auth/token", json={"username": user, "password": password}, timeout=120
        )
        return answer.raise_for_status().json()["access_token"]

    def call(self, method, path, **body):
        answer = self.api.request(method, f"/api/v2{path}", json=body or None)
        assert answer.is_success, answer.text
        return answer.json()

    def unpause(self, dag_id):
        def is_parsed():
            assert not self.call("GET", "/importErrors")["import_errors"]
            return self.api.get(f"/api/v2/dags/{dag_id}").is_success

        wait_for(is_parsed)
        self.call("PATCH", f"/dags/{dag_id}", is_paused=False)

    def trigger(self, dag_id, logical_date=None, **conf):
        self.unpause(dag_id)
        return DagRun(
            self, self.call("POST", f"/dags/{dag_id}/dagRuns", logical_date=logical_date, conf=conf)
        )

    def runs(self, dag_id, run_type, count=1):
        def found():
            runs = self.call("GET", f"/dags/{dag_id}/dagRuns?run_type={run_type}&order_by=run_after")[
                "dag_runs"
            ]
            return len(runs) >= count and runs

        return [DagRun(self, run) for run in wait_for(found)]


@dataclass
class DagRun:
    stack: Stack
    facts: dict

    @property
    def path(self):
        return f"/dags/{self.facts['dag_id']}/dagRuns/{quote(self.facts['dag_run_id'])}"

    def get(self, path=""):
        return self.stack.call("GET", self.path + path)

    def finish(self, expected="success"):
        wait_for(lambda: self.get()["state"] in ("success", "failed"))
        assert self.get()["state"] == expected, self.logs()[-6000:]
        return self

    def tasks(self):
        return self.get("/taskInstances")["task_instances"]

    def xcom(self, task_id):
        return self.get(f"/taskInstances/{task_id}/xcomEntries/return_value")["value"]

    def logs(self):
        folder = self.stack.folder / "logs" / f"dag_id={self.facts['dag_id']}"
        files = (folder / f"run_id={self.facts['dag_run_id']}").rglob("*.log")
        return "".join(file.read_text() for file in sorted(files, key=lambda file: file.stat().st_mtime))


@contextmanager
def running_stack(folder, variables, broker=None):
    """With a broker, tasks run on a Celery worker, and there is no Dask cluster."""
    api_port, dask_port = free_ports(2)
    tls = _write_certificate(folder)
    for dags in (ROOT / "dags", Path(__file__).with_name("dags")):
        shutil.copytree(dags, folder / "dags", dirs_exist_ok=True)
    with ExitStack() as resources:
        database = resources.enter_context(postgres_server())
        environment = _environment(folder, api_port, dask_port, database, tls) | variables
        if broker:
            environment["AIRFLOW__CORE__EXECUTOR"] = "CeleryExecutor"
            environment["AIRFLOW__CELERY__BROKER_URL"] = environment["AIRFLOW__CELERY__RESULT_BACKEND"] = (
                broker
            )
            environment["AIRFLOW__CELERY__OPERATION_TIMEOUT"] = "120"

        def start(service, *options):
            command = [
                part.replace("tcp://dask-scheduler:8786", address) for part in SERVICES[service]["command"]
            ]
            return resources.enter_context(
                _process([*command, *options], environment, folder / f"{service}.log")
            )

        address = f"tls://{HOST}:{dask_port}"
        on_loopback = ["--host", HOST, "--dashboard-address", f"{HOST}:0", "--protocol", "tls"]
        on_loopback += [part for name, file in tls.items() for part in (f"--{name.replace('_', '-')}", file)]
        assert start("migrate").wait(600) == 0, (folder / "migrate.log").read_text()
        start("api-server", "--host", HOST, "--port", str(api_port))
        n_workers = SERVICES["dask-worker"]["deploy"]["replicas"]
        if not broker:
            start("dask-scheduler", *on_loopback, "--port", str(dask_port))
            for _ in range(n_workers):
                start("dask-worker", *on_loopback)
        url = environment["AIRFLOW__API__BASE_URL"]
        wait_for(lambda: _answers(f"{url}/execution/health"))
        start("dag-processor")
        start("scheduler")
        stack = Stack(folder, url, environment)
        if broker:
            worker = ["airflow", "celery", "worker", "--concurrency", "1", "--skip-serve-logs"]
            resources.enter_context(_process(worker, environment, folder / "celery.log"))
        else:
            security = Security(
                tls_ca_file=tls["tls_ca_file"], tls_client_cert=tls["tls_cert"], tls_client_key=tls["tls_key"]
            )
            stack.dask = Client(address, security=security, set_as_default=False, timeout=300)
            resources.enter_context(stack.dask).wait_for_workers(n_workers, 300)
        headers = {"Authorization": f"Bearer {stack.login('admin')}", "Connection": "close"}
        stack.api = resources.enter_context(httpx.Client(base_url=url, headers=headers, timeout=120))
        yield stack


def _environment(folder, api_port, dask_port, database, tls):
    lineage = {"type": "file", "log_file_path": str(folder / "lineage.jsonl"), "append": True}
    dask = {"conn_type": "dask", "host": HOST, "port": dask_port, "extra": tls}
    return {
        **os.environ,
        **SERVICES["scheduler"]["environment"],
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": str(Path(__file__).with_name("auth")),
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__API__BASE_URL": f"http://{HOST}:{api_port}",
        "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "AIRFLOW__CORE__AUTH_MANAGER": "per_dag.PerDagAuthManager",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{HOST}:{api_port}/execution/",
        "AIRFLOW__CORE__FERNET_KEY": Fernet.generate_key().decode(),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(folder / "passwords.json"),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(map(":".join, USERS.items())),
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
        "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "400",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database.replace("://", "+psycopg://"),
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
        "AIRFLOW__OPENLINEAGE__SELECTIVE_ENABLE": "true",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(lineage),
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120",
        "AIRFLOW_CONN_DASK_DEFAULT": json.dumps(dask),
        "DRIFT_TASKS_EXAMPLES": str(folder),
    }


def _write_certificate(folder):
    security = Security.temporary()
    (folder / "cert.pem").write_text(security.tls_client_cert)
    (folder / "key.pem").write_text(security.tls_client_key)
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    return {"tls_ca_file": cert, "tls_cert": cert, "tls_key": key}


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, timeout=300).is_success


@contextmanager
def _process(command, environment, log):
    with log.open("ab") as output:
        process = subprocess.Popen(command, env=environment, cwd=log.parent, stdout=output, stderr=output)
    try:
        yield process
    finally:
        if process.poll() is None:
            parent = psutil.Process(process.pid)
            for member in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()
