"""The plugin that serves reports from Airflow's API server."""

from functools import cached_property
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from .report_link import URL_PREFIX


class DriftTasksPlugin(AirflowPlugin):
    name = "drift_tasks"

    @cached_property
    def fastapi_apps(self) -> list[dict[str, Any]]:  # type: ignore[override]
        # Every task process loads plugins, and only the API server should pay for the app's imports.
        from .report_app import app

        return [{"name": "Drift Tasks reports", "app": app, "url_prefix": URL_PREFIX}]
