"""Streams of any scale, in which everything changes at random, get findings that can be stored and shown."""

import warnings

import numpy as np
import pyarrow as pa
import pytest

import drift_tasks as dt
from drift_tasks.pipeline.stages.detect import _rows
from drift_tasks.pipeline.stages.parts import tables_of
from drift_tasks.pipeline.staging import Stream
from drift_tasks.settings import DetectSettings


def odd_stream(rng):
    rows, now, scale = [], 0.0, rng.choice([1, 60, 3600, 20_000])
    for _ in range(rng.integers(1, 5)):
        variants = [rng.choice(list("abcde"), rng.integers(1, 6)) for _ in range(rng.integers(1, 4))]
        gap, wait = scale * rng.lognormal(0, 1), scale * rng.choice([0, 0.1, 3, 100])
        colours, size = rng.choice(["red", "blue", "green", None], 3), rng.choice([0, 1, 100])
        now += scale * rng.choice([0, 0, 500])
        for _ in range(rng.choice([3, 40, 300])):
            time = now = now + rng.exponential(gap)
            case = {"case": len(rows), "colour": rng.choice(colours), "size": size * rng.random() or None}
            for activity in variants[rng.integers(len(variants))]:
                begun = time = time + rng.exponential(wait)
                time += wait * rng.random() * (size > 1)
                times = {"timestamp": int(1.7e9 + time), "start_timestamp": int(1.7e9 + begun)}
                rows.append(case | times | {"activity": activity, "who": rng.choice(colours)})
    seconds, text = pa.timestamp("s"), pa.string()
    types = {"case": pa.int64(), "activity": text, "timestamp": seconds, "start_timestamp": seconds}
    events = pa.Table.from_pylist(
        rows, pa.schema(types | {"who": text, "colour": text, "size": pa.float64()})
    )
    log = dt.read_log(
        events, attributes="colour,size", resource="who", order=rng.choice(["start", "end", "file"])
    )
    as_of = int(rng.choice(log.end_times[len(log) // 2 :]))
    return log.seen_at(
        as_of, int(rng.choice(log.start_times)) // 2 + as_of // 2 - 1 if rng.random() < 0.3 else None
    )


@pytest.mark.parametrize("seed", range(4))
def test_odd_streams_are_judged_and_compared(seed):
    rng, n_shifts = np.random.default_rng(seed), 0
    for _ in range(12):
        one, other = odd_stream(rng), odd_stream(rng)
        if not (len(one) and len(other)):
            continue
        stream = Stream("all", 0, len(one), one.n_events, [])
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            tables = tables_of([(stream, _rows(DetectSettings(), True, stream, one))])
            assert dt.compare(one, other).summary
        regimes = tables["regimes"].to_pylist()
        assert all(regime["n_cases"] >= 0 for regime in regimes)
        for shift in tables["shifts"].to_pylist() if "shifts" in tables else ():
            assert np.isfinite([shift["before"], shift["after"]]).all()
            assert shift["before"] != shift["after"]
            assert shift["ended_at"] is None or shift["ended_at"] >= shift["changed_at"]
            n_shifts += 1
    assert n_shifts
