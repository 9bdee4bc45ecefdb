import json
from itertools import pairwise
from typing import get_args

import numpy as np
import pytest

import drift_tasks as dt
from drift_tasks.simulation import SimulationSettings, Strike, logs, office, simulate, truth_location, write
from drift_tasks.simulation.parameters import Pattern


def simulated(**options):
    return simulate(SimulationSettings.parse(**options))


def pairs(traces):
    return {pair for trace in traces for pair in pairwise((None, *trace, None))}


@pytest.mark.parametrize("process", ["loan", "random"])
@pytest.mark.parametrize("pattern", get_args(Pattern))
def test_each_pattern_changes_the_relations_of_the_activities_it_names(pattern, process):
    s = simulated(cases=6000, drifts=1, pattern=pattern, process=process, activities=12)
    before, after = s.log.traces()[:3000], s.log.traces()[3000:]
    assert s.drifts == ((3000, 3000),)
    moved = pairs(before) ^ pairs(after)
    if pattern == "cb":  # A skip shows only as a pair of the skipped activity's neighbours.
        (skipped,) = s.changed_activities
        assert any((a, skipped) in pairs(before) and (skipped, b) in pairs(before) for a, b in moved)
    else:
        assert {name for pair in moved for name in pair} & set(s.changed_activities)


def test_sudden_drifts_alternate_between_the_two_processes():
    s = simulated(cases=1000, pattern="re")
    assert [drift.start for drift in s.drifts] == list(range(100, 1000, 100))
    changed = np.array(["Added activity" in trace for trace in s.log.traces()]).reshape(10, 100)
    assert changed.any(axis=1).tolist() == [False, True] * 5


@pytest.mark.parametrize(
    ("transition", "quarters"),
    [
        ("linear", [0.125, 0.375, 0.625, 0.875]),
        ("constant", [0.5, 0.5, 0.5, 0.5]),
        ("exponential", [0.52, 0.92, 0.99, 1]),
        ("gaussian", [0.11, 0.49, 0.88, 0.99]),
    ],
)
def test_the_share_of_new_cases_follows_the_transition(transition, quarters):
    s = simulated(cases=60_000, drifts=1, transition=transition, transition_cases=40_000)
    changed = np.array(["Added activity" in trace for trace in s.log.traces()])
    assert s.drifts == ((10_000, 50_000),)
    assert not changed[:10_000].any()
    shares = changed[10_000:50_000].reshape(4, -1).mean(axis=1) / changed[50_000:].mean()
    assert shares == pytest.approx(quarters, abs=0.04)


def test_noise_changes_its_share_of_the_cases_by_one_event():
    clean, noisy = (simulated(drifts=0, noise=noise).log.traces() for noise in (0, 0.2))
    growth = [len(b) - len(a) for a, b in zip(clean, noisy, strict=True) if a != b]
    assert len(growth) / len(clean) == pytest.approx(0.2, abs=0.02)
    assert set(growth) == {-1, 0, 1}


def test_cases_overlap_and_times_leave_no_order_open():
    s = simulated(in_flight=25, period="30d", noise=0.3)
    starts, ends = s.log.start_times, s.log.end_times
    assert (np.diff(starts) > 0).all()
    assert (starts[-1] - starts[0]) / 86_400e6 == pytest.approx(30, rel=0.01)
    assert (ends - starts).sum() / (starts[-1] - starts[0]) == pytest.approx(25, rel=0.02)
    events = s.to_arrow()
    shuffled = events.take(np.random.default_rng(0).permutation(len(events)))
    assert dt.read_log(shuffled).traces() == s.log.traces()


def test_the_seed_fixes_the_log():
    first, again, other = (simulated(cases=200, process="random", seed=seed).to_arrow() for seed in (1, 1, 2))
    assert first == again
    assert first != other


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".csv.gz", ".xes", ".xes.gz"])
def test_a_log_written_in_batches_reads_back_with_its_truth(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_BATCH_CELLS", 2000)
    path, settings = tmp_path / "new" / f"log{suffix}", SimulationSettings(cases=450, drifts=2, noise=0.1)
    write(path, settings)
    expected, log = simulate(settings).log, dt.read_log(path)
    assert log.traces() == expected.traces()
    assert log.end_times.tolist() == expected.end_times.tolist()
    truth = json.loads(truth_location(path).read_bytes())
    assert truth["drifts"] == [{"start": 150, "end": 150}, {"start": 300, "end": 300}]
    assert SimulationSettings.parse(**truth["settings"]) == settings


def test_impossible_requests_are_refused(tmp_path):
    with pytest.raises(dt.InputError, match="need at least 1810 cases"):
        simulated(cases=1000, transition="linear")
    with pytest.raises(dt.InputError, match=r"\.parquet"):
        write(tmp_path / "log.txt", SimulationSettings())
    assert not list(tmp_path.iterdir())


def test_a_strike_of_size_zero_is_not_one_of_the_usual_size():
    assert len(office(3, [Strike("arrivals", 0, size=0)])) == 0
    assert "Check fraud" not in office(10, [Strike("new_step", 0, size=0)])["activity"].to_pylist()
