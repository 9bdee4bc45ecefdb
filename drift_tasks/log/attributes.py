"""A watched column's value at each event."""

from dataclasses import dataclass, field, replace

import numpy as np

from drift_tasks.log.arrays import Ints
from drift_tasks.log.lexicon import BLANK as BLANK
from drift_tasks.log.lexicon import RARE as RARE
from drift_tasks.log.lexicon import ValueCounts, Wordings, codes_among, hashes_of_names
from drift_tasks.log.ragged import Ragged


@dataclass(frozen=True, eq=False)
class Attribute:
    values: Ragged
    """A row per case: numbers with NaN for blank or, if there are names, codes into them."""
    names: tuple[str, ...] | None = None
    """Sorted, and shared by every slice of a stream."""
    is_resource: bool = False
    _in_full: tuple[Ragged, Wordings] | None = field(default=None, repr=False)
    """The hashes and their texts, where some are rare: in a part of the log they may be common."""

    @classmethod
    def named(cls, hashes: Ragged, names: tuple[str, ...], is_resource: bool) -> Attribute:
        return cls(
            Ragged(codes_among(hashes.values, hashes_of_names(names)), hashes.offsets), names, is_resource
        )

    @classmethod
    def of_stream(cls, hashes: Ragged, wordings: Wordings, is_resource: bool) -> Attribute:
        """Choose the names, given all of a stream's values."""
        tally = ValueCounts.of(hashes.values)
        chosen = tally.commonest()
        attribute = cls.named(hashes, tuple(sorted(wordings.of(chosen).values())), is_resource)
        return attribute if tally.names_all else replace(attribute, _in_full=(hashes, wordings))

    def take(self, rows: Ints) -> Attribute:
        in_full = self._in_full and (self._in_full[0].take(rows), self._in_full[1])
        return Attribute(self.values.take(rows), self.names, self.is_resource, in_full)

    def at(self, events: Ragged) -> Attribute:
        """Of the events at these indices, under the same names."""
        in_full = self._in_full and (self._in_full[0].at(events), self._in_full[1])
        return Attribute(self.values.at(events), self.names, self.is_resource, in_full)

    def renamed(self) -> Attribute:
        """With the names that would be chosen if these values were a whole stream."""
        if self._in_full:
            return self.of_stream(*self._in_full, self.is_resource)
        if self.names is None:
            return self
        used = np.flatnonzero(np.bincount(self.values.values - RARE)[-RARE:])
        # Negative codes pick the last two entries, and so stay as they are.
        codes = np.array([*range(len(self.names)), RARE, BLANK], np.int32)
        codes[used] = np.arange(len(used))
        names = tuple(self.names[code] for code in used.tolist())
        return Attribute(Ragged(codes[self.values.values], self.values.offsets), names, self.is_resource)
