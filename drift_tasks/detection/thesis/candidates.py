"""Algorithm 4.2: how C2D2 and CRIER mark and confirm drift candidates, for all windows at once."""

import numpy as np

from drift_tasks.detection.thesis.regression import regress, run_lengths
from drift_tasks.log.arrays import Bools, Ints


def identify_drift_candidate(n: int, data: Ints) -> Bools:
    """A window is a candidate if its slope differs from zero, or if the window before it was one."""
    return np.logical_or.accumulate(regress(data, n).significant)


def confirm_drift(n: int, data: Ints) -> Bools:
    """The last n windows were all candidates."""
    return run_lengths(identify_drift_candidate(n, data)) >= n
