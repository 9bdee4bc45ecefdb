"""Executes a feature's operators in a row, without a scheduler's waits. Takes FEATURE SOURCE OUT RULES."""

import sys
from datetime import UTC, datetime
from types import SimpleNamespace

from drift_tasks import operators

if __name__ == "__main__":
    (feature, *method), (source, out, rules) = sys.argv[1].split(), sys.argv[2:]
    detect = (operators.DetectDriftOperator, {"method": method[0]} if method else {})
    mine, merge = (operators.MineRulesOperator, {}), (operators.MergeResultsOperator, {})
    steps = {
        "audit": [detect, mine, merge],
        "detect": [detect],
        "mine": [mine],
        "baseline": [(operators.LearnBaselineOperator, {"specification": f"{out}/baseline.json"})],
        "check": [(operators.CheckRulesOperator, {"specification": rules})],
    }[feature]

    now = datetime.now(UTC)
    context = {
        "dag_run": SimpleNamespace(run_type="manual", logical_date=None, run_after=now),
        "ti": SimpleNamespace(dag_id="benchmark", xcom_push=lambda *_: None),
    }
    first = operators.PartitionLogOperator(
        task_id="partition", source=source, out=out, for_check=feature == "check"
    )
    staging = first.execute(context)
    for operator, options in steps:
        operator(task_id="step", staging=staging, out=out, **options).execute(context)
