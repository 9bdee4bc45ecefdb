from math import isnan

import pytest

from drift_tasks.log.eventlog import Span
from drift_tasks.simulation import Score, score_gradual, score_sudden


def points(*positions):
    return [Span(position, position) for position in positions]


def test_figure_3_5():
    score = score_sudden(points(5, 20), points(4, 7, 12), tolerance=5)
    assert (score.true_positives, score.false_positives, score.false_negatives) == (1, 2, 1)
    assert (score.f_score, score.delay) == (0.4, 1)


def test_figure_4_3():
    truth, found = [Span(10, 20), Span(35, 45)], [Span(4, 7), Span(17, 23)]
    assert score_gradual(truth[:1], found).overlap == pytest.approx(0.3)
    assert score_gradual(truth, found) == Score(1, 1, 1, delay=7, overlap=pytest.approx(0.15))


def test_a_detection_matches_only_one_drift_the_nearest():
    assert score_sudden(points(10, 16), points(15), tolerance=5).delay == 1
    assert score_gradual([Span(0, 10), Span(20, 30)], [Span(0, 30)]).false_negatives == 1


def test_a_stable_log_scores_one_unless_there_is_an_alarm():
    assert score_sudden([], [], 5).f_score == 1
    assert score_sudden([], points(3), 5).f_score == 0
    assert isnan(score_sudden([], [], 5).delay)
