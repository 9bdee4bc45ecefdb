"""The search in calendar time: the periods at which some measure moves, and perhaps moves back."""

import math
from dataclasses import dataclass, replace

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.candidates import candidates
from drift_tasks.log.arrays import Bools, Ints
from drift_tasks.measures.kinds import Key, Measures
from drift_tasks.measures.periods import Window
from drift_tasks.statistics.series import Series

_ROUNDS = 40


@dataclass(frozen=True, eq=False)
class Move:
    series: Series
    measure: int
    window: Window
    """In periods."""
    margin: float
    shares: tuple[float, float]
    dispersion: float
    has_ended: bool = False
    """Whether the earlier level resumes at the window's end."""
    is_given: bool = False
    """Whether the user chose the split."""
    limit: int | None = None
    """Until it has been `followed`: how far its level may reach."""

    @property
    def kind(self) -> Measures:
        return self.series.source.kind

    @property
    def key(self) -> Key:
        return self.series.source.key(self.measure)

    @property
    def subject(self) -> int:
        return self.series.source.subjects.item(self.measure)

    def trials(self) -> tuple[Ints, Bools]:
        """The steps of its measure's trials, at any time, and which are hits."""
        return self.series.source.of_measure(self.measure, self.series.cases)

    @property
    def is_news(self) -> bool:
        """A change near the window's old edge is still found, so that its effects are not taken for news."""
        first = (self.series.tally.trials[self.measure] > 0).argmax()
        # Where a log begins, no earlier night has seen more. Its arrivals may still be getting under way.
        is_plain = not self.series.periods.is_sliding and self.margin > 2 * self.kind.demand.bar
        is_quick = is_plain and self.kind.perspective not in ("flow", "volume")
        needed = tuning.LEAST_HISTORY // 2 if is_quick else tuning.LEAST_HISTORY
        return self.is_given or bool(self.window.split - first + 1 >= needed)

    def among(self, series: Series) -> Move | None:
        """The same move in other cases' counts. None if it is too small there."""
        window = self.window if self.is_given else _placed(series, self.measure, self.window)
        found = series.compare(self.measure, window)
        if found.evidence < self.kind.demand.bar or found.rose != self.rose:
            return None
        return replace(self, series=series, window=window, shares=found.shares, dispersion=found.dispersion)

    @property
    def rose(self) -> bool:
        return self.shares[1] > self.shares[0]


def find_moves(series: Series, extra: float = 0.0) -> list[Move]:
    """`extra` is added to the bar. A long log that keeps changing is searched again at a lower one."""
    moves = _search(series, extra)
    splits = [move.window.split for move in moves if move.margin > 0]
    is_long = series.periods.n > 2 * tuning.USUAL_HISTORY and series.source.kind.perspective != "flow"
    if is_long and splits and max(splits) - min(splits) > tuning.LONGEST_EXCURSION:
        return _search(series, extra - tuning.RESTLESS_RELIEF)
    return moves


def _search(series: Series, extra: float) -> list[Move]:
    """Accept each measure's strongest window, then search on both sides of it."""
    periods, n_measures, demand = series.periods, len(series.source.measures), series.source.kind.demand
    bar = demand.bar + math.log(max(n_measures, 1)) + extra
    stretches = [(measure, 0, periods.n) for measure in range(n_measures)]
    found: dict[int, list[Move]] = {}
    for _ in range(_ROUNDS):
        if not stretches:
            break
        searched, stretches = stretches, []
        for index, move in _strongest(series, np.array(searched), bar):
            (measure, first, last), split = searched[index], move.window.split
            found.setdefault(measure, []).append(move)
            stretches += [(measure, first, split), (measure, split, last)]
    return [move for moves in found.values() for move in _history(moves)]


def _strongest(series: Series, stretches: Ints, bar: float) -> list[tuple[int, Move]]:
    """The best move within each row of (measure, first period, end) that has one, with that row's index."""
    as_cause = series.source.kind.demand.as_cause
    rows = candidates(series, stretches, bar - as_cause)
    if not len(rows):
        return []
    indices, starts, splits, ends = rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3]
    windows = rows[:, 1:].copy()
    measures, bars = stretches[indices, 0], np.full(len(rows), bar)
    if series.periods.is_sliding:
        bars += tuning.SHORT_HISTORY * np.maximum(1 - 2 * splits / tuning.USUAL_HISTORY, 0)
    is_short = np.maximum(splits - starts, ends - splits) <= tuning.USUAL_HISTORY
    winners = series.winners(measures, windows, bars - as_cause, 2 * indices + is_short)
    margins = {row: found.evidence - bars.item(row) for row, found in winners.items()}
    best: dict[int, int] = {}
    # Long windows mix several levels, so they serve only where those of a nightly audit see nothing.
    for row in sorted(margins, key=lambda row: (not (is_short[row] and margins[row] > 0), -margins[row])):
        best.setdefault(indices.item(row), row)
    moves = []
    for index, row in sorted(best.items()):
        measure, found = measures.item(row), winners[row]
        window = _placed(series, measure, Window(*windows[row].tolist()))
        moves.append((index, Move(series, measure, window, margins[row], found.shares, found.dispersion)))
    return moves


def _placed(series: Series, measure: int, window: Window) -> Window:
    start, split, end = window
    splits = np.arange(
        max(start + 1, split - tuning.USUAL_HISTORY), min(end, split + tuning.USUAL_HISTORY + 1)
    )
    return Window(start, splits.item(series.likelihoods(measure, start, splits, end).argmax()), end)


def _history(moves: list[Move]) -> list[Move]:
    """One measure's moves in order, each with the periods that are its own."""
    moves.sort(key=lambda move: move.window.split)
    kept: list[Move] = []
    for move in moves:
        if kept and (both := _as_one(kept[-1], move)):
            kept[-1] = both
            continue
        since = 0 if not kept else kept[-1].window.end if kept[-1].has_ended else kept[-1].window.split
        if move.window.start < since <= move.window.split - tuning.LEAST_HISTORY:
            move = replace(move, window=move.window._replace(start=since))
        kept.append(move)
    limits = [*(move.window.split for move in kept[1:]), moves[0].series.periods.n]
    return [
        move if move.has_ended else replace(move, limit=limit)
        for move, limit in zip(kept, limits, strict=True)
    ]


def _as_one(last: Move, move: Move) -> Move | None:
    """A return ends a move, and a ramp is one. None if they are two."""
    (_, split, end), gap = move.window, move.window.split - last.window.split
    if last.has_ended or gap > tuning.LONGEST_EXCURSION or last.margin <= 0 <= move.margin:
        return None
    if move.rose != last.rose:
        # After less than a week, a return is placed by few weekdays. The move itself knows its end.
        back = last.window.end if split < last.window.end < end else split
        is_undone = _is_undone(last, (back, end))
        return replace(last, window=last.window._replace(end=back), has_ended=True) if is_undone else None
    if gap > tuning.LEAST_HISTORY:
        return None
    shares, margin = (last.shares[0], move.shares[1]), max(last.margin, move.margin)
    return replace(last, window=last.window._replace(end=end), shares=shares, margin=margin)


def followed(move: Move) -> Move:
    """With its whole level, which lasts until the next move or fades before. That takes less evidence."""
    if move.limit is None:
        return move
    (start, split, end), series, measure = move.window, move.series, move.measure
    limit, move = min(move.limit, max(end, split + tuning.USUAL_HISTORY)), replace(move, limit=None)
    ends = np.arange(split + 1, min(limit - 1, split + tuning.LONGEST_EXCURSION))
    if len(ends):
        turn = ends.item(series.likelihoods(measure, split, ends, limit).argmax())
        found = series.compare(measure, Window(split, turn, limit), is_return=True)
        has_turned = found.evidence > tuning.SETTLED_QUESTION and found.rose != move.rose
        if has_turned and _is_undone(move, (turn, limit)):
            # The newest cases of a route have yet to take it, which is no return.
            has_ended = not move.kind.only_rises or limit < series.periods.n
            return replace(move, window=Window(start, split, turn), has_ended=has_ended)
    whole = series.compare(measure, window := Window(start, split, limit))
    is_borne_out = whole.evidence and whole.rose == move.rose
    return replace(move, window=window, shares=whole.shares) if is_borne_out else move


def _is_undone(move: Move, later: tuple[int, int]) -> bool:
    """Whether these periods are more like those before the move than like those after it."""
    before, after = move.series.shares_in(move.measure, move.window[:2], later)
    # The strata are weighted in another way here, which scales both shares.
    scale = move.shares[0] / before if 0 < before < 0.5 and move.shares[0] else 1.0
    return abs(after - before) * scale < abs(move.shares[1] - move.shares[0]) / 2
