"""The plugin that serves reports from Airflow's API server."""

from functools import cached_property
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from .report_link import URL_PREFIX, base_url


class DriftTasksPlugin(AirflowPlugin):
    name = "drift_tasks"

    @cached_property
    def external_views(self) -> list[dict[str, Any]]:  # type: ignore[override]
        return [
            {
                "name": "Drift audits",
                "href": f"{base_url()}/audits",
                "destination": "nav",
                "category": "browse",
            }
        ]

    @cached_property
    def fastapi_apps(self) -> list[dict[str, Any]]:  # type: ignore[override]
        # Every task process loads plugins, and only the API server should pay for the app's imports.
        from .report_app import app

        return [{"name": "Drift Tasks reports", "app": app, "url_prefix": URL_PREFIX}]
