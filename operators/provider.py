"""What Airflow's provider manager reads about this package."""

from typing import Any

_TLS_FILES = {
    "tls_ca_file": "TLS: the certificate authority's file",
    "tls_cert": "TLS: the client's certificate file",
    "tls_key": "TLS: the client's key file",
}


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-drift-tasks",
        "name": "Drift Tasks",
        "description": "Concept drift audits and Declare rule mining for event logs, on Dask.",
        "extra-links": ["drift_tasks.operators.report_link.ReportLink"],
        "connection-types": [
            {
                "connection-type": "dask",
                "hook-class-name": "drift_tasks.operators.hook.DaskHook",
                "hook-name": "Dask",
                "conn-fields": {
                    name: {"label": label, "schema": {"type": ["string", "null"]}}
                    for name, label in _TLS_FILES.items()
                },
                "ui-field-behaviour": {
                    "hidden_fields": ["schema", "login", "password"],
                    "relabeling": {"host": "Scheduler host"},
                    "placeholders": {"port": "8786"},
                },
            }
        ],
    }
