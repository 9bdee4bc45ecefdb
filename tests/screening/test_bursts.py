from collections import Counter

import numpy as np
import pytest

import drift_tasks as dt
from drift_tasks.screening import bursts
from drift_tasks.screening.bursts import find_bursts, usual_peaks
from tests.screening.logs import day, table

MINUTE = 1 / 1440


def logins(first_day, days, seed=0):
    """Busy by day, with a job that makes 200 calls at 2:00 every night."""
    generator = np.random.default_rng(seed)
    starts = first_day + generator.integers(days, size=600 * days) + generator.beta(5, 5, 600 * days)
    rows = [(f"s{seed}-{i}", "fail" if i % 5 == 0 else "accept", t) for i, t in enumerate(starts)]
    nights = range(first_day, first_day + days)
    return rows + [
        (f"job{n}-{i}", "accept", n + (120 + i / 400) * MINUTE) for n in nights for i in range(200)
    ]


def spray(start, n=500, activity="fail"):
    return [(f"x{start}-{i}", activity, start + i / n * MINUTE) for i in range(n)]


def test_usual_peaks_are_those_of_the_second_busiest_day():
    rows = logins(0, 7)
    first = min(int(moment / MINUTE) for *_, moment in rows)
    tally = Counter((activity, int(moment / MINUTE + 1e-9) - first) for _, activity, moment in rows)
    expected = {
        name: sorted(max(n for (a, m), n in tally.items() if a == name and m // 1440 == d) for d in range(7))[
            -2
        ]
        for name in ("accept", "fail")
    }
    assert usual_peaks(dt.read_log(table(rows))) == expected


def test_quiet_weeks_and_nightly_jobs_are_no_burst():
    peaks = usual_peaks(dt.read_log(table(logins(0, 7))))
    assert not find_bursts(dt.read_log(table(logins(7, 60, seed=1))), peaks)


def test_hashing_first_finds_the_same_bursts(monkeypatch):
    log = dt.read_log(table(logins(0, 3) + spray(0.5, 30) + spray(1.5) + spray(1.5 + 5 * MINUTE, 40)))
    found = find_bursts(log, {"fail": 1, "accept": 300})
    monkeypatch.setattr(bursts, "_MOST_TALLIED", 0)
    monkeypatch.setattr(bursts, "_N_BUCKETS", 1009)
    assert len(found) == 2 and find_bursts(log, {"fail": 1, "accept": 300}) == found


@pytest.mark.parametrize("partitions", [1, 5])
def test_500_ordinary_failures_in_a_minute_are_one_finding(tmp_path, partitions):
    baseline = dt.baseline(dt.read_log(table(logins(0, 7) + spray(3.5))))
    start = 8.5 + 0.5 * MINUTE
    night = table(logins(7, 2, seed=1) + spray(start))
    run = dt.screen(night, baseline, tmp_path, partitions=partitions)
    (burst,) = run.table("shifts").to_pylist()
    assert (burst["activity"], burst["changed_at"], burst["ended_at"]) == (
        "fail",
        day(8.5),
        day(8.5 + 2 * MINUTE),
    )
    assert 500 <= burst["n_cases"] <= 503 and "“fail” occurred 50" in burst["summary"]
    assert run.table("streams")["verdict"].to_pylist() == ["shifted"]
    silenced = baseline.amend(silence="UnusualBurst(fail)")
    assert not dt.screen(night, silenced, tmp_path / "silenced").table("shifts")
