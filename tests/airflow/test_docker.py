"""The Compose file, as far as it can be checked without a Docker engine. stack.py runs its commands."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.airflow.stack import ROOT


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "docker", tmp_path / "docker", ignore=shutil.ignore_patterns(".env"))


@pytest.fixture
def compose(folder):
    commands = [
        command for command in (["docker", "compose"], ["docker-compose"]) if shutil.which(command[0])
    ]
    for command in commands:
        if subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            config = [*command, "config", "--format", "json"]
            return lambda: subprocess.run(config, cwd=folder, capture_output=True, text=True)
    pytest.skip("Docker Compose is not installed")


def make_secrets(folder):
    subprocess.run([sys.executable, folder / "make_secrets.py"], check=True)
    return (folder / ".env").read_text()


def test_secrets_are_random_private_and_kept(folder):
    first = make_secrets(folder)
    assert make_secrets(folder) == first
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    (folder / ".env").unlink()
    assert not set(make_secrets(folder).splitlines()) & set(first.splitlines())


def test_the_stack_does_not_start_without_secrets(compose):
    refused = compose()
    assert refused.returncode != 0
    assert "make_secrets.py" in refused.stderr


def test_the_stack_is_valid_on_loopback_and_not_root(compose, folder):
    make_secrets(folder)
    services = json.loads(compose().stdout)["services"]
    ports = [
        (name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())
    ]
    assert ports == [("api-server", "127.0.0.1")]
    assert {service.get("user") for service in services.values() if "build" not in service} == {"postgres"}
    assert "\nUSER 50000\n" in (folder / "Dockerfile").read_text()
