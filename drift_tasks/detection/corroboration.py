"""Does a change in the order of cases stand out from how its share swings from day to day?"""

import numpy as np

from drift_tasks import tuning
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.measures.flow import Routes
from drift_tasks.measures.kinds import MISS, Observations
from drift_tasks.measures.periods import Window
from drift_tasks.measures.steps import Steps
from drift_tasks.statistics.comparison import NO_FLOOR
from drift_tasks.statistics.series import Trials


def stands_out(steps: Steps, is_hit: Bools, window: Window, fair_until: int) -> bool:
    """`is_hit` is per case, and the window is of their starts."""
    is_trial = steps.is_start & steps.counts & (steps.time <= fair_until)
    seen = Observations.of(is_trial, 0, np.where(is_hit[steps.case], 0, MISS))
    series = Trials.of(Routes(0), steps, seen, NO_FLOOR).count()
    start, split, last = np.clip(steps.periods.index(np.array(window)), 0, steps.periods.n - 1)
    if not len(series.counts.keys):
        return False
    windows: Ints = np.array([[start, at, last + 1] for at in (split, min(split + 1, last))])
    return bool(series.compare(np.zeros(2, np.int64), windows)[0].evidence.max() > tuning.CORROBORATION)
