"""Airflow connections to databases and object stores, in the terms that the engine takes."""

from collections.abc import Callable, Sequence
from datetime import UTC
from functools import lru_cache
from importlib import import_module
from time import monotonic
from typing import Any, cast
from urllib.parse import urlsplit

import sqlalchemy as sa
from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowException
from pyarrow import fs

from drift_tasks.errors import InputError
from drift_tasks.location import Location

from .addresses import Address, reveal

_RENEWAL_SECONDS = 300
_CONNECTION_TYPES = {
    "s3": ("aws",),
    **dict.fromkeys(("gs", "gcs"), ("google_cloud_platform",)),
    **dict.fromkeys(("abfs", "abfss"), ("wasb", "adls")),
}
type Opener = Callable[[], fs.FileSystem]


def _is_in_a_store(address: str) -> bool:
    return address.partition("://")[0] in _CONNECTION_TYPES and "://" in address


def locate(address: str, conn_id: str | None = None) -> Location:
    """A file or folder. In an object store, the connection says where that is and as whom to log in."""
    if not _is_in_a_store(address):
        return Location.of(address)
    scheme, _, rest = address.partition("://")
    authority, _, key = rest.partition("/")
    user, _, bucket = authority.rpartition("@")
    if scheme.startswith("abfs") and "." in bucket:  # container@account.dfs.core.windows.net
        bucket = user
    elif user and ":" not in user and user != "anonymous":  # As Airflow's ObjectStoragePath writes it.
        conn_id = user
    if conn_id is None:
        return Location.of(address)
    connection = BaseHook.get_connection(conn_id)
    if connection.conn_type not in _CONNECTION_TYPES[scheme]:
        raise InputError(
            f"The connection {conn_id!r} is of type {connection.conn_type}. An address with {scheme}:// "
            f"needs type {' or '.join(_CONNECTION_TYPES[scheme])}."
        )
    path = f"{bucket}/{key}".strip("/")
    if scheme.startswith("abfs"):
        return Location(_azure(connection), path)
    opener = _s3(_hook(connection), bucket) if scheme == "s3" else _gcs(_hook(connection))
    opened_in = lru_cache(maxsize=1)(lambda period: opener())
    return Location(lambda: opened_in(monotonic() // _RENEWAL_SECONDS), path)


def source_at(address: Address | Sequence[Address], conn_id: str | None) -> Any:
    """What the engine takes as a source."""
    if isinstance(address, Sequence) and not isinstance(address, str):
        return [source_at(part, conn_id) for part in address]
    source = reveal(address)
    if _is_in_a_store(source):
        return locate(source, conn_id)
    if conn_id and source:
        raise InputError(
            "With source_conn_id, source must be an s3://, gs:// or abfs:// address. For a database, "
            "leave source out and give table or query."
        )
    return database(conn_id) if conn_id else source


def database(conn_id: str) -> str | sa.Engine:
    """The hook's engine. PostgreSQL's URL says everything, and lets Dask's workers read it through ADBC."""
    connection = BaseHook.get_connection(conn_id)
    hook = _hook(connection)
    if connection.conn_type != "postgres":
        try:
            return _engine(connection, hook)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise InputError(
                f"Cannot use the connection {conn_id!r}: {error}. Install its database's SQLAlchemy dialect."
            ) from None
    # The hook's engine leaves out the extras that its own connections honour, such as sslmode.
    extras = {k: str(v) for k, v in connection.extra_dejson.items() if k not in hook.ignored_extra_options}
    url = sa.make_url(hook.get_uri()).set(drivername="postgresql").update_query_dict(extras)
    return url.render_as_string(hide_password=False)


def engine_of(database: str | sa.Engine) -> sa.Engine:
    from drift_tasks.sources import sql, sql_dialects

    return sql_dialects.create_engine(sql.parse_url(database)) if isinstance(database, str) else database


def _engine(connection: Connection, hook: Any) -> sa.Engine:
    extras = connection.extra_dejson
    if connection.conn_type in ("google_cloud_platform", "gcpbigquery"):
        # The hook's own engine knows only key files, and would otherwise run as the machine.
        hook = import_module("airflow.providers.google.cloud.hooks.bigquery").BigQueryHook(
            gcp_conn_id=connection.conn_id
        )
        client = hook.get_client(hook.project_id, hook.location)
        url = f"bigquery://{client.project}?user_supplied_client=true"
        return sa.create_engine(url, connect_args={"client": client}, poolclass=sa.NullPool)
    if connection.conn_type == "databricks":  # This type leads to the hook of the platform's API.
        hook = import_module("airflow.providers.databricks.hooks.databricks_sql").DatabricksSqlHook(
            connection.conn_id,
            catalog=extras.get("catalog"),
            schema=connection.schema or extras.get("schema"),
        )
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise InputError(
            f"The connection {connection.conn_id!r} is of type {connection.conn_type}, which is no SQL "
            "database. Name a database's connection, or an object store's together with an address in it."
        )
    # Trino's URL, too, lacks what its hook's own connections have: TLS, and any login but a password.
    options = {"creator": hook.get_conn} if connection.conn_type == "trino" else {}
    return cast(sa.Engine, hook.get_sqlalchemy_engine({"poolclass": sa.NullPool, **options}))


def _s3(hook: Any, bucket: str) -> Opener:
    endpoint = hook.conn_config.get_service_endpoint_url("s3")
    session = hook.get_session()
    region = (None if endpoint else _region_of(bucket, session, hook.verify)) or session.region_name

    def open_store() -> fs.FileSystem:
        credentials = hook.get_credentials()  # Assumes any role anew.
        return fs.S3FileSystem(
            access_key=credentials.access_key,
            secret_key=credentials.secret_key,
            session_token=credentials.token,
            region=region,
            endpoint_override=endpoint,
            allow_delayed_open=True,
            tls_ca_file_path=hook.verify if isinstance(hook.verify, str) else None,
        )

    return open_store


def _region_of(bucket: str, session: Any, verify: object) -> str | None:
    """Arrow follows no redirect. S3 names a bucket's region even when it refuses the request."""
    client = session.client("s3", verify=verify)
    try:
        answer = client.head_bucket(Bucket=bucket)
    except client.exceptions.ClientError as error:
        answer = error.response
    return answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")  # type: ignore[no-any-return]


def _gcs(hook: Any) -> Opener:
    def open_store() -> fs.FileSystem:
        if hook.extras.get("is_anonymous"):
            return fs.GcsFileSystem(anonymous=True)
        credentials = hook.get_credentials()
        credentials.refresh(import_module("google.auth.transport.requests").Request())
        expiry = credentials.expiry.replace(tzinfo=UTC)
        return fs.GcsFileSystem(access_token=credentials.token, credential_token_expiration=expiry)

    return open_store


def _azure(connection: Connection) -> fs.FileSystem:
    """The fields as Airflow's WasbHook reads them. Arrow renews a service principal's tokens itself."""
    extras = connection.extra_dejson
    pairs = (part.partition("=") for part in (extras.get("connection_string") or "").split(";"))
    text = {name: value for name, _, value in pairs}
    host = text.get("BlobEndpoint") or connection.host or ""
    url = urlsplit(host if "://" in host else f"https://{host}")
    is_principal = bool(extras.get("tenant_id"))
    named = (
        text.get("AccountName") or extras.get("account_name") or (None if is_principal else connection.login)
    )
    account = url.path.strip("/") or named or url.netloc.partition(".")[0]
    options: dict[str, Any] = {}
    if url.path.strip("/"):  # The account in the path, as emulators have it.
        options = {"blob_storage_authority": url.netloc, "dfs_storage_authority": url.netloc}
        options |= {"blob_storage_scheme": url.scheme, "dfs_storage_scheme": url.scheme}
    elif suffix := text.get("EndpointSuffix") or url.netloc.split(".", 2)[-1] * (url.netloc.count(".") > 2):
        options = {"blob_storage_authority": f".blob.{suffix}", "dfs_storage_authority": f".dfs.{suffix}"}
    if is_principal:
        options |= {
            "tenant_id": extras["tenant_id"],
            "client_id": connection.login,
            "client_secret": connection.password,
        }
    elif token := text.get("SharedAccessSignature") or extras.get("sas_token"):
        options["sas_token"] = "?" + token.rpartition("?")[2]
    elif (
        key := text.get("AccountKey")
        or extras.get("shared_access_key")
        or connection.password
        or extras.get("account_key")
    ):
        options["account_key"] = key
    return fs.AzureFileSystem(account, **options)


def _hook(connection: Connection) -> Any:
    try:
        return connection.get_hook()  # type: ignore[no-untyped-call]
    except AirflowException as error:
        raise InputError(
            f"Cannot use the connection {connection.conn_id!r}: {error}. Install Airflow's provider for it, "
            "such as apache-airflow-providers-postgres or apache-airflow-providers-amazon."
        ) from None
