import json

import pandas as pd
import pytest
from airflow.sdk.exceptions import AirflowFailException

from drift_tasks.operators import CompareLogsOperator


def orders(region, steps):
    starts = pd.date_range("2024-01-01", periods=400, freq="h", tz="UTC")
    rows = [
        (f"{region}-{case}", step, start + pd.Timedelta(minutes=n), region)
        for case, start in enumerate(starts)
        for n, step in enumerate(steps)
    ]
    return pd.DataFrame(rows, columns=["case", "activity", "time", "region"])


def compare(**options):
    return CompareLogsOperator(task_id="t", **options).execute({})


def test_two_logs_or_two_segments_are_compared(tmp_path):
    north, south, both = (tmp_path / f"{name}.csv" for name in ("north", "south", "both"))
    logs = orders("north", ["order", "pay"]), orders("south", ["order", "remind", "pay"])
    for path, log in zip((north, south, both), (*logs, pd.concat(logs)), strict=True):
        log.to_csv(path, index=False)
    found = compare(source=north, other=south)
    assert found["differs"] and "remind" in found["differences"][0] and found["n_cases"] == [400, 400]
    assert json.loads(json.dumps(found)) == compare(source=both, by="region", values="north,south")
    assert compare(source=north, other=north, fail_on_difference=True)["differences"] == []
    with pytest.raises(AirflowFailException, match=r"The logs differ.*remind"):
        compare(source=north, other=south, fail_on_difference=True)


@pytest.mark.parametrize("mask", [False, True])
def test_masking_covers_the_xcom(tmp_path, mask):
    north, south = (tmp_path / f"{name}.csv" for name in ("north", "south"))
    for path, clerks in ((north, ["SECRET1", "SECRET2"]), (south, ["SECRET1", "SECRET3"])):
        log = orders(path.stem, ["order", "pay"])
        log.assign(clerk=[clerks[row // 2 % 2] for row in log.index]).to_csv(path, index=False)
    found = compare(source=north, other=south, resource="clerk", default_args={"mask_case_ids": mask})
    assert found["differs"] and ("SECRET" in json.dumps(found)) != mask
