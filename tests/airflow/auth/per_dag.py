from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    """Airflow's built-in manager has no permissions per DAG. Here `neighbour` may see only `downstream`."""

    def is_authorized_dag(self, *, user, details=None, **request):
        if user.get_name() == "neighbour" and details and details.id not in (None, "downstream"):
            return False
        return super().is_authorized_dag(user=user, details=details, **request)
