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
    """Each binary template's tally, with the first argument as the row and the second as the column.

    Where the counts have a leading axis, for the members of a batch, so has every matrix.
    """

    def __init__(self, activities: ActivityCounts, pairs: PairCounts) -> None:
        self.n_cases = activities.n_cases[..., None]
        self.with_a, self.with_b = activities.cases[..., None], activities.cases[..., None, :]
        self.pairs = pairs
        self.a_first = pairs.ends_first + pairs.ends_last
        self.both: Codes = self.a_first + swapped(self.a_first)

    @cached_property
    def either(self) -> Codes:
        return self.with_a - self.both + self.with_b

    def __getitem__(self, template: str) -> Tally:
        fulfilled, concerned = self._fulfilled_of_concerned(template)
        return Tally(fulfilled, concerned - fulfilled)

    def _fulfilled_of_concerned(self, template: str) -> tuple[Codes, Codes]:
        """A case is concerned if it activates or breaks the rule."""
        pairs, only_first = self.pairs, self.pairs.only_opens.diagonal(0, -2, -1)[..., None]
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
                return self.with_a - swapped(self.a_first), self.either
            case "Response":
                return pairs.ends_first + swapped(pairs.ends_last), self.with_a
            case "Succession":
                return pairs.ends_first, self.either
            case "ChainResponse":
                return pairs.chain_response, self.with_a
            case "ChainPrecedence":
                return pairs.chain_precedence, self.with_a - only_first
            case "Surround":
                return pairs.surround, self.with_a
            case "ChainSuccession":
                return pairs.chain_succession, self.either - swapped(only_first - pairs.only_opens)
        raise KeyError(template)


def swapped(matrices: NDArray[Any]) -> NDArray[Any]:
    """What holds for (B, A), at the place of (A, B)."""
    return matrices.swapaxes(-1, -2)


def rows_of(template: str, chosen: Bools, tally: Tally, n_cases: Codes, n: Codes | None = None) -> Rows:
    """The chosen activities or pairs as rules of one template, with their metrics.

    The activities of several matrices are numbered on from one to the next.
    """
    places = np.flatnonzero(chosen)
    rows = np.zeros(len(places), ROW)
    if len(rows):
        fulfilled, broken = tally.fulfilled.take(places), tally.broken.take(places)
        rows["template"] = TEMPLATE_CODES[template]
        if chosen.ndim == 1:
            rows["a"] = a = places
        else:
            width = chosen.shape[-1]
            rows["a"] = a = places // width
            rows["b"] = places - a * width + a // width * width
        if n is not None:
            rows["n"] = n.take(places)
        n_cases = n_cases.take(a)
        rows["support"] = (n_cases - broken) / n_cases
        rows["restrictive_support"] = fulfilled / n_cases
        rows["confidence"] = fulfilled / np.maximum(fulfilled + broken, 1)
    return rows


def join(blocks: list[Rows]) -> Rows:
    # As bytes, since NumPy compares the fields of each pair of blocks in Python.
    return np.concatenate([block.view(np.uint8) for block in blocks]).view(ROW)
