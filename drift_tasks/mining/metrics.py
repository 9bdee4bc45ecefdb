"""From counts to each template's metrics: equations 4, 5 and 8 of the Bolt2 paper."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drift_tasks.log.arrays import Bools, Codes
from drift_tasks.mining.activity_counts import ActivityCounts
from drift_tasks.mining.pairs import PairCounts
from drift_tasks.mining.rules import TEMPLATE_CODES
from drift_tasks.mining.specification import ROW, Rows


class Tally(NamedTuple):
    """Numbers of cases, per activity or per pair. The other cases satisfy the rule vacuously."""

    fulfilled: NDArray[Any]
    """Those that activate and satisfy the rule."""
    broken: NDArray[Any]

    def passes(self, tolerated: Codes) -> Bools:
        """Definition 3, the quality criterion: enough support, and not by vacuous truth alone."""
        return (self.broken <= tolerated) & (self.fulfilled > 0)


class Tallies:
    """Each binary template's tally, with the first argument as the row and the second as the column."""

    def __init__(self, activities: ActivityCounts, pairs: PairCounts) -> None:
        self.n_cases = activities.n_cases
        self.with_a, self.with_b = activities.cases[:, None], activities.cases[None, :]
        self.pairs = pairs
        self.a_first = pairs.ends_first + pairs.ends_last
        self.both = self.a_first + self.a_first.T

    @cached_property
    def either(self) -> Codes:
        return self.with_a - self.both + self.with_b

    def __getitem__(self, template: str) -> Tally:
        fulfilled, concerned = self._fulfilled_of_concerned(template)
        return Tally(fulfilled, concerned - fulfilled)

    def _fulfilled_of_concerned(self, template: str) -> tuple[Codes, Codes | int]:
        """A case is concerned if it activates or breaks the rule."""
        pairs, only_opens = self.pairs, self.pairs.only_opens
        match template:
            case "Choice":
                return self.either, self.n_cases
            case "ExclChoice":
                return self.either - self.both, self.n_cases
            case "RespExistence":
                return self.both, self.with_a
            case "CoExistence":
                return self.both, self.either
            case "NotCoExistence":
                return self.either - self.both, self.either
            case "Precedence":
                return self.with_a - self.a_first.T, self.either
            case "Response":
                return pairs.ends_first + pairs.ends_last.T, self.with_a
            case "Succession":
                return pairs.ends_first, self.either
            case "ChainResponse":
                return pairs.chain_response, self.with_a
            case "ChainPrecedence":
                return pairs.chain_precedence, self.with_a - only_opens.diagonal()[:, None]
            case "Surround":
                return pairs.surround, self.with_a
            case "ChainSuccession":
                return pairs.chain_succession, self.either - only_opens.diagonal() + only_opens.T
        raise KeyError(template)


def rows_of(template: str, chosen: Bools, tally: Tally, n_cases: int, n: Codes | None = None) -> Rows:
    """The chosen activities or pairs as rules of one template, with their metrics."""
    where = chosen.nonzero()
    rows = np.zeros(len(where[0]), ROW)
    if len(rows):
        fulfilled, broken = tally.fulfilled[where], tally.broken[where]
        rows["template"] = TEMPLATE_CODES[template]
        for argument, indices in zip("ab", where, strict=False):
            rows[argument] = indices
        if n is not None:
            rows["n"] = n[where]
        rows["support"] = (n_cases - broken) / n_cases
        rows["restrictive_support"] = fulfilled / n_cases
        rows["confidence"] = fulfilled / np.maximum(fulfilled + broken, 1)
    return rows


def join(blocks: list[Rows]) -> Rows:
    # As bytes, since NumPy compares the fields of each pair of blocks in Python.
    return np.concatenate([block.view(np.uint8) for block in blocks]).view(ROW)
