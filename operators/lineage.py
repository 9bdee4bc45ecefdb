"""What a step read and wrote, named by OpenLineage's conventions.

Only Airflow's OpenLineage provider leads to this module, so it may import that provider's packages.
"""

from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import Dataset
from openlineage_sql import parse  # type: ignore[import-untyped]
from sqlalchemy import URL, Engine, inspect

from drift_tasks.location import Location
from drift_tasks.settings import ReadSettings
from drift_tasks.tables import TABLES

from .addresses import without_credentials
from .connections import engine_of

_DEFAULT_PORTS = {"postgres": 5432, "mysql": 3306, "mssql": 1433}


def of_staging(source: Any, settings: ReadSettings, staging_area: Location) -> OperatorLineage[Any, Any]:
    """The whole staging area is the dataset, since a run's own folder there never comes back."""
    parts = source if isinstance(source, list) else [source]
    inputs = [dataset for part in parts for dataset in _inputs(part, settings)]
    return OperatorLineage(inputs=inputs, outputs=[_file(staging_area)])


def _inputs(source: Any, settings: ReadSettings) -> list[Dataset]:
    if settings.query:
        return _tables(source, [(table.schema, table.name) for table in parse([settings.query]).in_tables])
    if (
        settings.table
        and (isinstance(source, Engine) or "://" in str(source))
        and not isinstance(source, Location)
    ):
        names = (name.strip().rpartition(".") for name in settings.table.split(","))
        return _tables(source, [(schema, table) for schema, _, table in names])
    return [_file(without_credentials(str(source)))]


def of_publishing(staging_area: Location, out: Location) -> OperatorLineage[Any, Any]:
    return OperatorLineage(inputs=[_file(staging_area)], outputs=[_file(out / table) for table in TABLES])


def of_loading(
    out: Location, database: str | Engine, schema: str | None, prefix: str
) -> OperatorLineage[Any, Any]:
    return OperatorLineage(
        inputs=[_file(out / table) for table in TABLES],
        outputs=_tables(database, [(schema, prefix + table) for table in TABLES]),
    )


def _file(address: str | Location) -> Dataset:
    scheme, is_url, rest = str(address).partition("://")
    if not is_url:
        return Dataset("file", str(Location.of(address)))
    bucket, _, key = rest.partition("/")
    return Dataset(f"{scheme}://{bucket}", key or "/")


def _tables(database: str | Engine, tables: list[tuple[str | None, str]]) -> list[Dataset]:
    engine = engine_of(database)
    url, default_schema = engine.url, inspect(engine).default_schema_name
    catalog = None if url.get_backend_name() == "mysql" else url.database  # There, a database is a schema.
    names = (
        filter(None, (None if "." in (schema or "") else catalog, schema or default_schema, table))
        for schema, table in tables
    )
    return [Dataset(_namespace(url), ".".join(name)) for name in names]


def _namespace(url: URL) -> str:
    scheme = url.get_backend_name().replace("postgresql", "postgres")
    port = url.port or _DEFAULT_PORTS.get(scheme)
    return f"{scheme}://{url.host or ''}" + (f":{port}" if port else "")
