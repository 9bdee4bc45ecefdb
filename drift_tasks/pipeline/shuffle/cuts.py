"""Chooses where the ordered cases are cut into partitions of about equally many events."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_tasks.log.arrays import Ints, to_numpy
from drift_tasks.pipeline.shuffle.case_table import ORDER_COLUMNS

type Keys = NDArray[np.void]
"""Places in the order of all cases, which compare field by field."""

_KEY = np.dtype([(name, np.int64) for name in ORDER_COLUMNS])
_SAMPLE_SIZE = 512
_LARGEST_WHOLE_STREAM = 1.5
"""In partitions. A smaller stream is never cut, since one task then does all its work."""


class WorkProfile(NamedTuple):
    keys: Keys
    weights: Ints
    """The work from each key up to the next."""


def keys_of(cases: pa.Table) -> Keys:
    keys = np.empty(len(cases), _KEY)
    for name in ORDER_COLUMNS:
        keys[name] = to_numpy(cases[name])
    return keys


def sample_of(cases: pa.Table, lengths: Ints) -> WorkProfile:
    work = lengths + 1
    ends = np.cumsum(work)
    rows = np.unique(np.searchsorted(ends, np.arange(_SAMPLE_SIZE) * ends[-1] // _SAMPLE_SIZE, "right"))
    return WorkProfile(keys_of(cases)[rows], np.add.reduceat(work, rows))


def choose_cuts(samples: list[WorkProfile], stream_events: Ints, n_partitions: int) -> Keys:
    """The first key of each partition but the first. There are fewer where streams are not worth cutting."""
    keys = np.concatenate([sample.keys for sample in samples])
    order = np.lexsort([keys[name] for name in reversed(ORDER_COLUMNS)])
    ends = np.cumsum(np.concatenate([sample.weights for sample in samples])[order])
    cuts = keys[order[np.searchsorted(ends, np.arange(1, n_partitions) * ends[-1] // n_partitions, "right")]]
    whole = stream_events[cuts["stream"]] * n_partitions <= _LARGEST_WHOLE_STREAM * stream_events.sum()
    cuts["key"][whole] = cuts["tie"][whole] = np.iinfo(np.int64).min
    return np.unique(cuts)
