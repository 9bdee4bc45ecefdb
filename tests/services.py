"""Real servers, and emulators of the clouds' stores, started on loopback for the tests that ask for them."""

import base64
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import pytest
import sqlalchemy as sa
from pyarrow import fs

from drift_tasks.location import Location

HOST = "127.0.0.1"
# Debian keeps servers off the PATH, and `make test-platforms` installs Azurite into the project.
_FOLDERS = ["/usr/sbin", Path(__file__).parents[1] / ".venv" / "azurite" / "node_modules" / ".bin"]
_USER = "nobody" if os.geteuid() == 0 else None  # The databases refuse to run as root.


@pytest.fixture(scope="session")
def postgres_url():
    """The URL, with its password, of an empty database. Tests share it, so each names its own tables."""
    with postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def s3():
    with s3_server() as store:
        yield store


@contextmanager
def s3_server():
    """An `S3` with one empty bucket. Tests share it, so each uses its own keys."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Or the AWS client may look for an EC2 instance.
    weed = _program("weed", "SeaweedFS")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        servers = ("master", "volume", "filer", "s3")
        options = [f"-{server}.port{kind}" for server in servers for kind in ("", ".grpc")]
        ports = dict(zip(options, free_ports(len(options)), strict=True))
        store = S3(f"http://{HOST}:{ports['-s3.port']}", secrets.token_hex(8), secrets.token_hex(16))
        keys = {"accessKey": store.access_key, "secretKey": store.secret_key}
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            *(weed, "server", "-s3", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}"),
            *(f"{option}={port}" for option, port in ports.items()),
            *(f"-{server}.localSocket={folder}/{server}.sock" for server in ("filer", "s3")),
            *("-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false", "-master.peers=none"),
            *("-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0"),
        ]
        with _running(command, folder, lambda: _is_listening(ports["-s3.port"]), stop=subprocess.Popen.kill):
            store.filesystem().create_dir(store.bucket)
            store.location("_ready").write_bytes(b"1")
            store.filesystem().delete_file(f"{store.bucket}/_ready")
            yield store


@dataclass(frozen=True)
class S3:
    endpoint: str
    access_key: str
    secret_key: str
    bucket: str = "logs"
    region: str = "us-east-1"

    def filesystem(self):
        return fs.S3FileSystem(
            access_key=self.access_key,
            secret_key=self.secret_key,
            region=self.region,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
            allow_delayed_open=True,
        )

    def location(self, key):
        return Location(self.filesystem(), f"{self.bucket}/{key}")

    def uri(self, key):
        """With the credentials and the endpoint in it."""
        address = self.endpoint.removeprefix("http://")
        options = urlencode({"scheme": "http", "endpoint_override": address, "region": self.region})
        return f"s3://{self.access_key}:{self.secret_key}@{self.bucket}/{key}?{options}"


@contextmanager
def postgres_server():
    # Debian keeps the server's programs off the PATH.
    programs = (
        Path(_program("initdb", "PostgreSQL", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
    )
    user, password, (port,) = _USER, secrets.token_hex(12), free_ports(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text(password)
        for path in (folder, folder / "password") if user else ():
            shutil.chown(path, user)
        initdb = [
            programs / "initdb",
            "-D",
            "data",
            "-U",
            "drift",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
        ]
        initdb += ["-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run(initdb, cwd=folder, user=user, check=True, capture_output=True)
        command = [programs / "postgres", "-D", "data", "-h", HOST, "-p", str(port), "-k", "", "-F"]
        ping = [programs / "pg_isready", "-q", "-h", HOST, "-p", str(port)]
        with _running(command, folder, lambda: not subprocess.call(ping), stop=_quit, user=user):
            yield f"postgresql://drift:{password}@{HOST}:{port}/postgres"


@pytest.fixture(scope="session")
def pgbouncer_url(postgres_url):
    """The same database, through a pool of one session that changes hands after each transaction."""
    url, (port,) = sa.make_url(postgres_url), free_ports(1)
    with _folder() as folder:
        (folder / "users").write_text(f'"{url.username}" "{url.password}"\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host={HOST} port={url.port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        with _serving([_program("pgbouncer", "pgbouncer"), "ini"], folder, port, _USER):
            yield url.set(port=port).render_as_string(hide_password=False)


@pytest.fixture(scope="session")
def mariadb_url():
    """An empty database on a server whose zone is not UTC."""
    server, password, (port,) = _program("mariadbd", "MariaDB"), secrets.token_hex(12), free_ports(1)
    with _folder() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        install = [_program("mariadb-install-db", "MariaDB"), *options, "--skip-test-db"]
        subprocess.run(install, cwd=folder, user=_USER, check=True, capture_output=True)
        (folder / "init.sql").write_text(
            f"CREATE DATABASE shop;\nGRANT ALL ON *.* TO drift@'%' IDENTIFIED BY '{password}';\n"
        )
        options += [f"--bind-address={HOST}", f"--port={port}", f"--socket={folder}/socket"]
        options += [f"--init-file={folder}/init.sql", "--default-time-zone=+09:00", "--skip-name-resolve"]
        with _serving([server, *options, "--innodb-flush-log-at-trx-commit=0"], folder, port, _USER):
            yield f"mysql+pymysql://drift:{password}@{HOST}:{port}/shop"


@pytest.fixture(scope="session")
def redis_url():
    password, (port,) = secrets.token_hex(12), free_ports(1)
    command = [_program("redis-server", "Redis"), "--bind", HOST, "--port", str(port), "--save", ""]
    with _folder() as folder, _serving([*command, "--requirepass", password], folder, port):
        yield f"redis://:{password}@{HOST}:{port}/0"


@pytest.fixture(scope="session")
def gcs():
    """A `Bucket` on an emulator of Google Cloud Storage."""
    (port,) = free_ports(1)
    os.environ["GCE_METADATA_HOST"] = os.environ["GCE_METADATA_ROOT"] = f"{HOST}:9"
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--host", HOST, "--port", str(port)]
    with _folder() as folder, _serving([*command, "--in-memory", "--default-bucket", "logs"], folder, port):
        options = {"endpoint_override": f"{HOST}:{port}", "scheme": "http", "retry_limit_seconds": 5}
        yield Bucket(Location.of(f"gs://anonymous@logs?{urlencode(options)}"), f"{HOST}:{port}")


@pytest.fixture(scope="session")
def azure():
    """A `Bucket` on Azurite, which has no hierarchical namespace, in the account `tests`."""
    key, (port,) = base64.b64encode(secrets.token_bytes(32)).decode(), free_ports(1)
    command = ["env", f"AZURITE_ACCOUNTS=tests:{key}", _program("azurite-blob", "Azurite"), "--silent"]
    command += ["--blobHost", HOST, "--blobPort", str(port), "--inMemoryPersistence", "--disableTelemetry"]
    with _folder() as folder, _serving([*command, "--skipApiVersionCheck"], folder, port):
        where = {"authority": f"{HOST}:{port}", "scheme": "http"}
        options = {f"{api}_storage_{name}": where[name] for api in ("blob", "dfs") for name in where}
        filesystem = fs.AzureFileSystem("tests", account_key=key, **options)
        filesystem.create_dir("logs")
        yield Bucket(Location(filesystem, "logs"), f"{HOST}:{port}", key)


@pytest.fixture
def loopback_only(monkeypatch):
    """For tests with the clouds' own clients, which must never get to look for their services."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        assert host == HOST, f"The test asked for {host}."
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("GCE_METADATA_HOST", f"{HOST}:9")


@dataclass(frozen=True)
class Bucket:
    root: Location
    authority: str
    key: str = ""

    def location(self, key):
        return self.root / key


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory() as name:
        if _USER:
            shutil.chown(name, _USER)
        yield Path(name)


def _serving(command, folder, port, user=None):
    return _running(command, folder, lambda: _is_listening(port), stop=subprocess.Popen.kill, user=user)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def _program(name, product, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, (*folders, *_FOLDERS))]))
    if found is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{product} is not installed: there is no `{name}` on the PATH")
    return Path(found)


@contextmanager
def _running(command, folder, is_ready, stop, user=None):
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(command, cwd=folder, user=user, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not is_ready():
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        yield
    finally:
        stop(server)
        server.wait()


def _quit(server):
    """PostgreSQL's immediate shutdown. On SIGTERM it would wait for every client."""
    server.send_signal(signal.SIGQUIT)


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) == 0
