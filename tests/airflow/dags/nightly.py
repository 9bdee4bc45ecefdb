"""The nightly job of a data team: from PostgreSQL, on a Dask cluster, to S3 and a warehouse."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.providers.openlineage.utils.selective_enable import enable_lineage
from airflow.sdk import DAG, Asset, BaseNotifier, task

from drift_tasks.operators import DriftAuditTaskGroup

FOLDER = Path(os.environ["DRIFT_TASKS_EXAMPLES"])
OUT = os.environ["TEST_OUT"]
NIGHT = datetime(2025, 3, 1, tzinfo=UTC)


class FileNotifier(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, channel, down_at_first=False):
        super().__init__()
        self.channel, self.down_at_first = channel, down_at_first
        self.text = "{{ drift_alert.text }}"

    def notify(self, context):
        if self.down_at_first and context["ti"].try_number == 1:
            raise ConnectionError("The channel is down.")
        with (FOLDER / f"{self.channel}.jsonl").open("a") as file:
            print(json.dumps(self.text), file=file)


with DAG("nightly", schedule="@daily", start_date=NIGHT, end_date=NIGHT, catchup=True) as nightly:
    DriftAuditTaskGroup(
        source_conn_id="database",
        table="events",
        lookback="50d",
        out=OUT,
        out_conn_id="lake",
        dask_conn_id="dask_default",
        warehouse_conn_id="database",
        warehouse_schema="audits",
        notifiers=[FileNotifier("chat"), FileNotifier("mail", down_at_first=True)],
        default_args={"retries": 1, "retry_delay": timedelta(0)},
    )
enable_lineage(nightly)

with DAG("downstream", schedule=[Asset(OUT)]):

    @task
    def read_summary(triggering_asset_events):
        return triggering_asset_events[Asset(OUT)][-1].extra

    read_summary()
