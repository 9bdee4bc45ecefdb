"""Has a measure gone as far before? Monthly batches and rare jams are too few to show in its variance."""

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Floats, Ints
from drift_tasks.log.compiled import kernel


@kernel
def precedents(
    hits: Codes, trials: Codes, strata: Ints, has_rhythm: Bools, measures: Ints, windows: Ints
) -> Floats:
    """Per window, how far the most extreme earlier stretch of its length went, as a part of the change."""
    result = np.zeros(len(windows))
    for row, measure in enumerate(measures):
        start, split, end = windows[row, 0], windows[row, 1], windows[row, 2]
        length, usual = end - split, np.zeros((2, strata.max() + 1))
        if 3 * length + 1 > split - start:
            continue
        for period in range(start, split):
            usual[0, strata[period] * has_rhythm[measure]] += hits[measure, period]
            usual[1, strata[period] * has_rhythm[measure]] += trials[measure, period]
        excess, seen = np.zeros(end - start + 1), np.zeros(end - start + 1)
        for period in range(start, end):
            stratum, n = strata[period] * has_rhythm[measure], trials[measure, period]
            expected = (
                n * usual[0, stratum] / usual[1, stratum] if usual[1, stratum] else hits[measure, period]
            )
            excess[period - start + 1] = excess[period - start] + hits[measure, period] - expected
            seen[period - start + 1] = seen[period - start] + n
        z = (excess[length:] - excess[:-length]) / np.sqrt(np.maximum(seen[length:] - seen[:-length], 1))
        # The periods just before the split may belong to the change.
        if z[-1]:
            result[row] = (z[: split - start - length - 1] / z[-1]).max()
    return result
