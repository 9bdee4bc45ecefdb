"""Airflow connections to databases and object stores, in the terms that the engine takes."""

from typing import Any

from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowException
from pyarrow import fs
from sqlalchemy import make_url

from drift_tasks.errors import InputError
from drift_tasks.location import Location


def locate(address: str, conn_id: str | None) -> Location:
    """A file or folder. If it is on S3, the connection says where that is and as whom to log in."""
    if conn_id is None or not address.startswith("s3://"):
        return Location.of(address)
    return Location(_s3_filesystem(conn_id), address.removeprefix("s3://").rstrip("/"))


def database_url(conn_id: str) -> str:
    connection = BaseHook.get_connection(conn_id)
    hook = _hook(connection)
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise InputError(
            f"The connection {conn_id!r} is of type {connection.conn_type}, which is no SQL database. "
            "Name a database's connection, or an aws connection together with an s3:// address."
        )
    url = make_url(hook.get_uri())
    if connection.conn_type == "postgres":
        # The hook's URL leaves out the extras that its own connections honour, such as sslmode.
        extras = connection.extra_dejson.items()
        url = url.update_query_dict({k: str(v) for k, v in extras if k not in hook.ignored_extra_options})
    return url.render_as_string(hide_password=False)


def _s3_filesystem(conn_id: str) -> fs.FileSystem:
    connection = BaseHook.get_connection(conn_id)
    if connection.conn_type != "aws":
        raise InputError(
            f"The connection {conn_id!r} is of type {connection.conn_type}. An s3:// address needs type aws."
        )
    hook = _hook(connection)
    credentials = hook.get_credentials()
    return fs.S3FileSystem(
        access_key=credentials.access_key,
        secret_key=credentials.secret_key,
        session_token=credentials.token,
        region=hook.get_session().region_name,
        endpoint_override=hook.conn_config.get_service_endpoint_url("s3"),
        tls_ca_file_path=hook.verify if isinstance(hook.verify, str) else None,
    )


def _hook(connection: Connection) -> Any:
    try:
        return connection.get_hook()  # type: ignore[no-untyped-call]
    except AirflowException as error:
        raise InputError(
            f"Cannot use the connection {connection.conn_id!r}: {error}. Install Airflow's provider for it, "
            "such as apache-airflow-providers-postgres or apache-airflow-providers-amazon."
        ) from None
