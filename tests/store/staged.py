"""Staged results written by hand, so that a test decides exactly what each run finds."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa

from drift_tasks.location import Location
from drift_tasks.log.eventlog import View
from drift_tasks.pipeline.stages.merge import merge_results
from drift_tasks.pipeline.staging import Manifest, Partitions, Staging, new_staging
from drift_tasks.settings import MergeSettings, PartitionSettings
from drift_tasks.store import alerts, open_run
from drift_tasks.store.recalling import read_ledger
from drift_tasks.tables import TABLES

CASES_A_DAY = 1000


def day(number):
    """Day 0 is a Monday."""
    return None if number is None else datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number)


def drift(start, end=None, marks=("+x",), **columns):
    """A drift on a day. Each mark is an activity that appeared (+) or vanished (-)."""
    end = start if end is None else end
    return {
        "stream": "all",
        "start_time": day(start),
        "end_time": day(end),
        "start_position": round(start * CASES_A_DAY),
        "end_position": round(end * CASES_A_DAY),
        "start_case_id": f"case-{start}",
        "summary": "The process changed.",
        "marks": marks,
    } | columns


def shift(start, end=None, activity="approve", **columns):
    facts = {"perspective": "time", "measure": "wait", "before": 3600, "after": 7200, "unit": "seconds"}
    times = {"changed_at": day(start), "ended_at": day(end)}
    summary = f"The wait for “{activity}” doubled."
    return (
        {"stream": "all", "activity": activity, "n_cases": 100, "summary": summary} | facts | times | columns
    )


def violation(case_id, on=None, rule="Init(a)", **columns):
    facts = {"position": 0, "event_index": 0, "event_activity": "b", "description": "A case starts with a."}
    return {"stream": "all", "case_id": case_id, "rule": rule, "event_time": day(on), **facts} | columns


def stream(name="all", first=0, last=30, **columns):
    n_cases = round((last - first) * CASES_A_DAY) if last is not None else 30 * CASES_A_DAY
    counts = {"n_cases": n_cases, "n_events": n_cases, "n_pending": 0}
    times = {"first_time": day(first), "last_time": day(last)} if last is not None else {}
    return {"stream": name, "verdict": "stable", **counts, **times} | columns


def stage(out, night, *, audit="orders", source="orders.csv", content="", check=False, options=None, **rows):
    """`night` is None for a log without times. `options` are settings, and `rows` are by table."""
    settings = PartitionSettings.parse(**options or {})
    first = max(0, night - settings.lookback.days) if settings.lookback else 0
    rows.setdefault("streams", [stream(first=first, last=night)])
    drifts = [
        {
            "shape": "sudden",
            "kind": "structure",
            "affected_share": 0.5,
            "regime": n + 1,
            "drift_id": f"drift-{n}",
        }
        | row
        for n, row in enumerate(rows.get("drifts", ()))
    ]
    rows["drifts"], rows["changes"] = drifts, [change for row in drifts for change in _changes(row)]
    rows["episodes"] = [row | {"episode_id": str(n)} for n, row in enumerate(rows.get("episodes", ()))]
    rows["shifts"] = [row | {"shift_id": f"shift-{n}"} for n, row in enumerate(rows.get("shifts", ()))]
    rows["regimes"] = [
        {"stream": row["stream"], "regime": n, "start_position": 0, "end_position": 1, "n_cases": 1}
        for row in rows["streams"]
        for n in range(len(drifts) + 1)
    ]
    staged = Staging(new_staging(Location.of(out)))
    with staged.stage("partition", settings) as results:
        counts = dict.fromkeys(("n_rows", "n_rejected", "n_left_out", "n_events", "n_cases"), 0)
        facts = {"audit": audit, "source": source, "as_of": day(night), "content_hash": content}
        staged.describe(
            Manifest(**facts, **counts, for_check=check, read=settings),
            Partitions(results.folder, (), night is not None, View(), [0]),
            [],
        )
        for name, table in rows.items():
            is_arrow = isinstance(table, pa.Table)
            results.write(name, table if is_arrow else pa.Table.from_pylist(table, TABLES[name].schema))
    return staged.location


def _changes(row):
    for rank, mark in enumerate(row["marks"], 1):
        change = "appeared" if mark[0] == "+" else "vanished"
        yield {
            **{name: row[name] for name in ("stream", "drift_id")},
            "rank": rank,
            "subject": "activity",
            "change": change,
            "a": mark[1:],
            "share_before": 0.5 * (mark[0] == "-"),
            "share_after": 0.5 * (mark[0] == "+"),
            "description": f"{mark[1:]} {change}.",
            "example_case_ids": ["alice@example.org"],
        }


def merge(staging, out, **settings):
    return open_run(out, merge_results(staging, Location.of(out), MergeSettings(**settings)).run_id)


def publish(out, night, *, mask_case_ids=False, **staged):
    return merge(stage(out, night, **staged), out, mask_case_ids=mask_case_ids)


def column(run, table, name):
    return run.table(table)[name].to_pylist()


def ledger(run):
    return read_ledger(run.home).to_pylist()


def alert_of(run, **paging):
    return alerts.send(run, [lambda alert: None], **paging)


def news_of(run, **paging):
    """The new findings that an alert tells, and its follow-ups."""
    alert = alert_of(run, **paging)
    return alert.counts | alert.updates if alert else {}


def statuses(run):
    return [(row["kind"], row["status"]) for row in run.table("findings").to_pylist()]


def comparable(run):
    """The tables without what differs between any two runs."""
    tables = run.tables()
    return tables | {"runs": tables["runs"].drop_columns("timings")}
