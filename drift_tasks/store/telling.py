"""What one notifier is owed: new findings, and what became of those that it has had."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.settings import PagingSettings
from drift_tasks.store.ledger import follows, is_in, with_columns
from drift_tasks.store.mutes import Mute, is_heeded, perspectives_of
from drift_tasks.store.statuses import broken_rules, is_closed


@dataclass(frozen=True)
class News:
    ledger: pa.Table
    bit: int
    masks: dict[str, pa.ChunkedArray]
    """The entries that are `new`, `ended`, `withdrawn`, or `back` after either."""

    @classmethod
    def owed(
        cls, ledger: pa.Table, mutes: Sequence[Mute], index: int = 0, paging: PagingSettings | None = None
    ) -> Self:
        """For the notifier at that place in the list."""
        bit = 1 << index
        has_had, knows_closed = (
            pc.not_equal(pc.bit_wise_and(pc.fill_null(ledger[name], 0), bit), 0)
            for name in ("sent_to", "closed_to")
        )
        is_withdrawn, closed = pc.is_valid(ledger["withdrawn_by"]), is_closed(ledger)
        is_known = pc.or_(pc.or_(ledger["sent"], has_had), is_heeded(ledger, mutes))
        unsent = pc.invert(pc.or_(is_known, is_withdrawn))
        # One cause, one alert: what shows only after its cause was told gets none of its own.
        unsent = pc.and_not(unsent, follows(ledger, pc.and_not(is_known, is_withdrawn)))
        new = _worth_paging(ledger, unsent, paging) if paging else unsent
        closes = pc.and_not(pc.and_(has_had, closed), knows_closed)
        masks = {
            "new": pc.or_(new, pc.and_(unsent, follows(ledger, new))),
            "back": pc.and_not(knows_closed, closed),
            "ended": pc.and_not(closes, is_withdrawn),
            "withdrawn": pc.and_(closes, is_withdrawn),
        }
        return cls(ledger, bit, masks)

    def __bool__(self) -> bool:
        """Whether it is worth a message. A finding that flickers does not get one each time it goes."""
        closes = pc.or_(self.masks["ended"], self.masks["withdrawn"])
        first_closes = pc.and_not(closes, pc.fill_null(self.ledger["has_returned"], False))
        return any(pc.any(mask).as_py() for mask in (self.masks["new"], self.masks["back"], first_closes))

    def entries(self, part: str) -> pa.Table:
        return self.ledger.filter(self.masks[part])

    def told(self, n_notifiers: int = 1) -> pa.Table:
        """The ledger once this has been sent."""
        ledger, everyone = self.ledger, (1 << n_notifiers) - 1
        sent_to = pc.if_else(
            self.masks["new"], pc.bit_wise_or(ledger["sent_to"], self.bit), ledger["sent_to"]
        )
        sent = pc.or_(ledger["sent"], pc.equal(pc.bit_wise_and(sent_to, everyone), everyone))
        knows = pc.if_else(is_closed(ledger), pc.bit_wise_and(sent_to, self.bit), 0)
        others = pc.bit_wise_and(pc.fill_null(ledger["closed_to"], 0), ~self.bit)
        closed_to = pc.bit_wise_or(others, knows)
        has_returned = pc.or_kleene(ledger["has_returned"], self.masks["back"])
        return with_columns(
            ledger, sent_to=sent_to, sent=sent, closed_to=closed_to, has_returned=has_returned
        )


def _worth_paging(ledger: pa.Table, owed: pa.ChunkedArray, paging: PagingSettings) -> pa.ChunkedArray:
    perspectives = perspectives_of(ledger)
    if paging.alert_perspectives:
        owed = pc.and_(owed, is_in(perspectives, "feed", *paging.alert_perspectives))
    if paging.alert_min_cases:
        is_large = pc.fill_null(pc.greater_equal(_sizes(ledger, owed), paging.alert_min_cases), True)
        owed = pc.and_(owed, pc.or_(is_large, is_in(perspectives, "feed")))
    return owed


def _sizes(ledger: pa.Table, owed: pa.ChunkedArray) -> pa.ChunkedArray:
    """A violation counts with the others of its rule that are owed."""
    rules = broken_rules(ledger)
    tally = pc.value_counts(rules.filter(owed).drop_null())
    return pc.coalesce(
        ledger["n_cases"], tally.field("counts").take(pc.index_in(rules, tally.field("values")))
    )
