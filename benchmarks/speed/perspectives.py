"""What the measures beside the flow add to an audit."""

from functools import partial

import duckdb

from benchmarks.speed.bench import ratio
from benchmarks.speed.measure import in_turns, python

_AUDIT = "import sys, drift_tasks as dt\ndt.audit(sys.argv[1], sys.argv[2], attributes=sys.argv[3] or None)"
_FLOW_ALONE = (
    "from drift_tasks.detection import watching\n"
    "watching.KINDS = [kind for kind in watching.KINDS if kind.perspective == 'flow']\n"
)
_COLUMNS = {
    "region": "'r' || hash(case_id, 1) % 4",
    "channel": "'c' || hash(case_id, 2) % 3",
    "product": "'p' || hash(case_id, 3) % 100",
    "clerk": "'k' || hash(case_id, activity) % 30",
    "amount": "(hash(case_id, 4) % 100000) / 100",
    "customer": "'u' || hash(case_id, 5) % 1000000",
}


def perspectives(bench):
    """What each perspective adds"""
    yield f"an audit of {bench.large:,} events watches", "cost", "its time over the default's"
    plain = bench.log(bench.large)
    if not (log := plain.with_suffix(".attributes.parquet")).exists():
        added = ", ".join(f"{value} AS {name}" for name, value in _COLUMNS.items())
        duckdb.read_parquet(str(plain)).project(f"*, {added}").write_parquet(str(log))
    variants = {
        "Flow, time and volume, as by default": (_AUDIT, ""),
        "Flow alone": (_FLOW_ALONE + _AUDIT, ""),
        "Five attributes too": (_AUDIT, "region,channel,product,clerk,amount"),
        "One attribute of a hundred values": (_AUDIT, "product"),
        "One of a million values": (_AUDIT, "customer"),
    }

    def audit(code, attributes):
        return python(code, log, bench.fresh_out(), attributes)

    costs = in_turns(*(partial(audit, *variant) for variant in variants.values()), rounds=3)
    for name, measured in zip(variants, costs, strict=True):
        yield name, measured, ratio(measured, costs[0])
