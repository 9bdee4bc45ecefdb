"""The connection type for an existing Dask cluster."""

from airflow.sdk import BaseHook

from drift_tasks.errors import InputError

_DEFAULT_PORT = 8786


class DaskHook(BaseHook):
    """A Dask scheduler's host and port, with `tls_ca_file`, `tls_cert` and `tls_key` as extras."""

    conn_type = "dask"
    conn_name_attr = "dask_conn_id"
    default_conn_name = "dask_default"
    hook_name = "Dask"

    def __init__(self, dask_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.dask_conn_id = dask_conn_id

    def cluster_options(self) -> dict[str, str]:
        """The connection, under the names of `ClusterSettings`."""
        connection = self.get_connection(self.dask_conn_id)
        if not connection.host:
            raise InputError(f"The connection {self.dask_conn_id!r} has no host. Give the Dask scheduler's.")
        extras = connection.extra_dejson
        tls = {name: extras[name] for name in ("tls_ca_file", "tls_cert", "tls_key") if extras.get(name)}
        scheme = "" if "://" in connection.host else "tls://" if tls else "tcp://"
        address = scheme + connection.host
        if not address.rpartition(":")[2].isdigit():
            address += f":{connection.port or _DEFAULT_PORT}"
        return {"scheduler": address, **tls}

    def test_connection(self) -> tuple[bool, str]:
        """For the Test button and `airflow connections test`, which report an exception as a failure."""
        from drift_tasks.pipeline.runtime.clusters import open_client
        from drift_tasks.pipeline.runtime.remote import Remote
        from drift_tasks.settings import ClusterSettings

        with open_client(ClusterSettings.parse(**self.cluster_options())) as client:
            Remote(client).check_workers()
            return True, f"The Dask scheduler has {len(client.nthreads())} worker(s), all with this version."
