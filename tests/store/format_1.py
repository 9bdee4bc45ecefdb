"""Writes format_1.zip, when run with the release that has format 1: `python tests/store/format_1.py`."""

import random
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import sqlalchemy as sa

import drift_tasks as dt
from drift_tasks.store import alerts, warehouse

ARCHIVE = Path(__file__).with_suffix(".zip")
START = datetime(2024, 1, 1, tzinfo=UTC)


def events(outage=False):
    """“check” is skipped from day 20 and “ship” is slow from day 12. The south closes on day 25."""
    draw, rows = random.Random(1).random, []
    for number in range(4000):
        start, region = (number + draw()) / 100, "north" if number % 4 else "south"
        is_checked = start < 20 and not (outage and start > 8)
        steps = ["create", *["check"] * is_checked, "approve" if draw() < 0.7 else "reject", "ship"]
        steps += ["sudo"] * (number % 500 == 250)
        moment = START + timedelta(days=start)
        for step in steps * (region == "north" or start < 25):
            moment += timedelta(minutes=(10 + 20 * draw()) * (4 if step == "ship" and start > 12 else 1))
            rows.append({"case": f"c{number}", "activity": step, "timestamp": moment, "region": region})
    return pa.Table.from_pylist(rows)


def audit(out, night, outage=False):
    return dt.audit(events(outage), out, name="orders", by="region", as_of=START + timedelta(days=night))


def screen(out, night):
    rules = [dt.Rule("Absence", "sudo", n=1)]
    return dt.screen(events(), rules, out, name="orders", as_of=START + timedelta(days=night), lookback="10d")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        out, engine = Path(folder, "out"), sa.create_engine(f"sqlite:///{folder}/warehouse.db")
        for job in (lambda: audit(out, 11, outage=True), lambda: audit(out, 30), lambda: screen(out, 30)):
            print(alerts.send(run := job(), [id]).subject)
            warehouse.load(run, engine)
        shutil.rmtree(out / "reports")  # Each holds its charting library.
        shutil.make_archive(str(ARCHIVE.with_suffix("")), "zip", folder)
