"""What a step read and wrote, named as OpenLineage's conventions ask."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from airflow.providers.openlineage.extractors import OperatorLineage
    from sqlalchemy import URL

    from drift_tasks.store import Run

_DEFAULT_PORTS = {"postgres": 5432, "mysql": 3306, "mssql": 1433}


class Name(NamedTuple):
    namespace: str
    name: str


@dataclass(frozen=True)
class Datasets:
    inputs: list[Name]
    outputs: list[Name]

    def to_openlineage(self) -> OperatorLineage:
        """Only the OpenLineage provider calls this, so its packages are there."""
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client.event_v2 import Dataset

        return OperatorLineage(
            inputs=[Dataset(*name) for name in self.inputs], outputs=[Dataset(*name) for name in self.outputs]
        )


def of_file(address: str) -> Name:
    scheme, is_url, rest = address.partition("://")
    if not is_url:
        return Name("file", address)
    bucket, _, key = rest.partition("/")
    return Name(f"{scheme}://{bucket}", key or "/")


def of_table(url: URL, schema: str | None, table: str) -> Name:
    scheme = url.get_backend_name().replace("postgresql", "postgres")
    port = url.port or _DEFAULT_PORTS.get(scheme)
    namespace = f"{scheme}://{url.host or ''}" + (f":{port}" if port else "")
    return Name(namespace, ".".join(part for part in (url.database, schema, table) if part))


def of_results(run: Run) -> list[Name]:
    from drift_tasks.tables import TABLES

    return [of_file(str(run.out / table)) for table in TABLES]
