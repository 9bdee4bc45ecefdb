"""What counts as a drift, an episode or nothing."""

import numpy as np
import pytest
from pytest import approx

from benchmarks.multiscale_logs import (
    EVEN,
    HOUR,
    NEW_PATH,
    ONLY_NEW,
    of_choices,
    retimed,
    simulated,
    stretches,
    timed,
)
from drift_tasks.detection import blocks
from drift_tasks.detection.pending import pending_since
from drift_tasks.detection.result import MAX_CONFORMANCE_POINTS, regimes_between
from drift_tasks.errors import InputError
from drift_tasks.log.eventlog import EventLog, Span
from tests.multiscale.support import Scattered, findings, found, starts


def test_a_clean_switch_is_placed_on_its_first_case():
    assert findings(stretches((503, EVEN), (400, ONLY_NEW))) == (Span(503, 503),)


@pytest.mark.parametrize("length", [15, 60, 90])
def test_a_short_stretch_is_an_episode(length):
    detection = found(stretches((1001, EVEN), (length, ONLY_NEW), (900, EVEN)))
    assert (detection.drifts, detection.episodes) == ((), (Span(1001, 1001 + length),))


def test_episodes_do_not_hide_each_other_or_a_drift():
    parts = [(800, EVEN), (50, ONLY_NEW)] * 3 + [(800, EVEN), (900, (0.2, 0.3, 0, 0.5))]
    detection = found(stretches(*parts))
    assert starts(detection.episodes) == [800, 1650, 2500]
    assert starts(detection.drifts) == approx([3350], abs=10)


def test_a_stretch_that_lasts_is_two_drifts():
    assert starts(found(stretches((1000, EVEN), (110, ONLY_NEW), (900, EVEN))).drifts) == [1000, 1110]


def test_how_long_a_drift_must_last_grows_with_the_stream():
    detection = found(stretches((200_000, EVEN), (2000, NEW_PATH), (200_000, EVEN)))
    assert not detection.drifts
    assert list(detection.episodes[0]) == approx([200_000, 202_000], abs=10)


@pytest.mark.parametrize(("min_duration", "n_drifts"), [(200, 2), (400, 0), ("200h", 2), ("400h", 0)])
def test_min_duration_divides_drifts_from_episodes(min_duration, n_drifts):
    log = timed(stretches((1000, EVEN), (300, ONLY_NEW), (900, EVEN)), HOUR, 1)
    detection = found(log, min_duration=min_duration)
    assert (len(detection.drifts), len(detection.episodes)) == (n_drifts, 0 if n_drifts else 1)


def test_a_small_min_duration_finds_drifts_in_a_small_stream():
    assert findings(stretches((30, EVEN), (30, ONLY_NEW)), min_duration=20) == (Span(30, 30),)


def test_min_duration_in_time_needs_times():
    with pytest.raises(InputError, match="no timestamps"):
        found(stretches((500, EVEN)), min_duration="3d")


@pytest.mark.parametrize("parts", [[(1000, EVEN), (80, ONLY_NEW)], [(80, ONLY_NEW), (1000, EVEN)]])
def test_a_change_too_near_either_end_is_no_finding(parts):
    assert not findings(stretches(*parts))


def test_a_new_path_matters_in_a_million_cases_and_one_point_of_a_branch_does_not():
    half = 500_000
    assert starts(findings(stretches((half, EVEN), (half, (0.5, 0.495, 0.005, 0))))) == approx(
        [half], abs=1000
    )
    shifted = stretches((half, EVEN), (half, (0.51, 0.49, 0, 0)))
    assert not findings(shifted)
    assert starts(findings(shifted, min_share=0.005)) == approx([half], abs=half / 4)


@pytest.mark.parametrize(("min_share", "n_drifts"), [(0.05, 1), (0.2, 0)])
def test_min_share_is_honoured(min_share, n_drifts):
    log = stretches((2000, EVEN), (2000, (0.45, 0.45, 0.1, 0)))
    assert len(findings(log, min_share=min_share)) == n_drifts


def test_shares_that_move_twice_are_two_drifts():
    drifts = findings(stretches(*((2000, (share, 1 - share, 0, 0)) for share in (0.2, 0.5, 0.8))))
    assert np.ravel(drifts) == approx([2000, 2000, 4000, 4000], abs=40)


def test_old_and_new_side_by_side_are_one_gradual_drift():
    drifts = findings(stretches((1000, EVEN), (500, NEW_PATH), (1000, ONLY_NEW)))
    assert np.ravel(drifts) == approx([1000, 1500], abs=10)


def test_a_transition_in_runs_reaches_from_the_first_new_run_to_the_last_old_one():
    runs = [part for new in range(4, 44, 4) for part in ((new, ONLY_NEW), (44 - new, EVEN))]
    assert findings(stretches((1500, EVEN), *runs, (1500, ONLY_NEW))) == (Span(1500, 1940),)


def test_a_change_that_meets_cases_in_flight_is_one_sudden_drift():
    rng, arrivals = np.random.default_rng(0), np.arange(3000) * HOUR
    durations = (rng.gamma(4, 40, 3000) * HOUR).astype(np.int64)
    early, late = (arrivals + stage * durations > 1500 * HOUR for stage in (0.1, 0.9))
    log = of_choices(["abcde", "abcye", "axcye"], early * 1 + late)
    (drift,) = findings(retimed(log, arrivals, durations))
    assert drift.size == 0
    assert 1300 < drift.start <= 1500


@pytest.mark.parametrize("traces", [[], [[]], ["ab"], ["ab", "", "ba"] * 60])
def test_a_short_stream_has_too_few_cases(traces):
    detection = found(EventLog.from_traces(traces))
    assert not detection.enough_cases
    assert not detection.drifts


@pytest.mark.parametrize("traces", [["ab"] * 200, [""] * 300, [[str(case)] for case in range(300)]])
def test_a_stream_without_variety_or_without_repetition_is_stable(traces):
    detection = found(EventLog.from_traces(traces))
    assert detection.enough_cases
    assert not detection.drifts + detection.episodes


def test_a_new_activity_is_found_among_thousands_in_distinct_cases():
    codes = np.random.default_rng(0).integers(0, 2000, (20_000, 6)).astype(str)
    codes[12_000::20, 3] = "new"
    assert starts(findings(EventLog.from_traces(codes.tolist()))) == approx([12_000], abs=40)


def test_new_behaviour_lowers_fitness_and_vanished_behaviour_lowers_precision():
    series = found(stretches((1000, EVEN), (1000, NEW_PATH), (1000, (0, 0.5, 0.5, 0)))).conformance
    assert set(series.positions[series.fitness < 1] // 200) == {5}
    assert set(series.positions[series.precision < 1] // 200) == {10}
    assert len(found(stretches((300_001, EVEN))).conformance.positions) <= MAX_CONFORMANCE_POINTS


def test_regimes_repeat_the_first_that_they_cannot_be_told_from():
    log = stretches(*((400, chances) for chances in (EVEN, NEW_PATH, EVEN, (0, 0, 0, 1), NEW_PATH, EVEN)))
    assert found(log).survey.repeats(regimes_between(found(log).drifts, len(log))) == [
        None,
        None,
        0,
        None,
        1,
        0,
    ]


@pytest.mark.parametrize("piece", [700, 100_000])
def test_the_result_does_not_depend_on_where_the_cases_lie(piece, monkeypatch):
    log = simulated(0, cases=9000, drifts=3, transition="linear", transition_cases=400, noise=0.1)
    whole = found(log)
    monkeypatch.setattr(blocks, "_TASK_CASES", 1000)
    scattered = Scattered(log, piece)
    pieces = found(scattered)
    assert len(whole.drifts) == 3
    assert (pieces.drifts, pieces.episodes) == (whole.drifts, whole.episodes)
    assert np.array_equal(pieces.conformance.fitness, whole.conformance.fitness)
    assert pending_since(scattered, None, None) == pending_since(log, None, None)
    assert pieces.survey.repeats(regimes_between(whole.drifts, len(log))) == [None, None, 0, 1]


def test_a_large_stream_returns_little_to_the_client():
    cases = Scattered(stretches((1_000_000, EVEN), (1_000_000, NEW_PATH)), 300_000)
    assert starts(found(cases).drifts) == approx([1_000_000], abs=10)
    assert cases.returned < 300_000
