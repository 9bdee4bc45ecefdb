"""The search in calendar time: the periods at which some measure moves, and perhaps moves back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.search import scales
from drift_tasks.log.arrays import Floats, Ints
from drift_tasks.log.compiled import kernel
from drift_tasks.measures.kinds import Key, Measures
from drift_tasks.measures.periods import Window
from drift_tasks.statistics.series import Series

_SHORTEST_SIDE = 2
_ROUNDS = 40
_FEWEST = tuning.FEWEST_SHOWING
_SCREEN = 0.7
"""Strata can add to the evidence, so a window is compared if its plain totals reach this part of the bar."""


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
    def is_news(self) -> bool:
        """A change near the window's old edge is still found, so that its effects are not taken for news."""
        first = np.argmax(self.series.counts.trials[:, self.measure] > 0)
        periods = self.series.periods
        # Where a log begins, no earlier night has seen more. Its arrivals may still be getting under way.
        is_plain = periods.first_time >= periods.seen_from and self.margin > 2 * self.kind.demand.bar
        needed = tuning.LEAST_HISTORY // (1 + (is_plain and self.kind.perspective not in ("flow", "volume")))
        return self.is_given or bool(self.window.split - first + 1 >= needed)

    def among(self, series: Series) -> Move | None:
        """The same move in other cases' counts. None if it is too small there."""
        window = self.window if self.is_given else _placed(series, self.measure, self.window)
        found, dispersion = series.compare(np.array([self.measure]), np.array([window]))
        if found.evidence[0] < self.kind.demand.bar or found.rose[0] != self.rose:
            return None
        shares = float(found.before[0]), float(found.after[0])
        return replace(self, series=series, window=window, shares=shares, dispersion=float(dispersion[0]))

    @property
    def rose(self) -> bool:
        return self.shares[1] > self.shares[0]


def find_moves(series: Series, extra: float = 0.0) -> list[Move]:
    """Nightly audits try every length of window. A long log that is known to change is given their odds."""
    moves = _search(series, extra)
    splits = [move.window.split for move in moves if move.margin > 0]
    is_long = len(series.counts) > 2 * tuning.USUAL_HISTORY and series.source.kind.perspective != "flow"
    if is_long and splits and np.ptp(splits) > tuning.LONGEST_EXCURSION:
        return _search(series, extra - tuning.RESTLESS_RELIEF)
    return moves


def _search(series: Series, extra: float) -> list[Move]:
    """Accept each measure's strongest window, then search on both sides of it."""
    (n_periods, n_measures), kind = series.counts.hits.shape, series.source.kind
    bar = kind.demand.bar + math.log(max(n_measures, 1)) + extra
    totals = np.zeros((2, n_measures, n_periods + 1))
    np.cumsum([series.counts.hits.T, series.counts.trials.T], axis=2, out=totals[:, :, 1:])
    is_sliding = series.periods.first_time < series.periods.seen_from
    stretches = [(measure, 0, n_periods) for measure in range(n_measures)]
    found: dict[int, list[Move]] = {}
    for _ in range(_ROUNDS):
        if not stretches:
            break
        demands = (
            _SCREEN * (bar - kind.demand.as_cause),
            _SCREEN * series.floor.share,
            series.floor.ratio**_SCREEN,
            kind.demand.periods,
            kind.only_rises,
        )
        rows = _promising(totals, np.array(stretches), _lengths(n_periods), demands)
        if not len(rows):
            break
        differences, dispersions = series.compare(rows[:, 1], rows[:, 2:])
        evidence = differences.evidence * (differences.rose | (not kind.only_rises))
        evidence -= (
            tuning.SHORT_HISTORY * np.maximum(1 - 2 * rows[:, 3] / tuning.USUAL_HISTORY, 0) * is_sliding
        )
        passing = np.flatnonzero(evidence > bar - kind.demand.as_cause)
        # Long windows mix several levels, so they serve only where those of a nightly audit see nothing.
        is_near = (np.diff(rows[passing, 2:]).max(axis=1) <= tuning.USUAL_HISTORY) & (evidence[passing] > bar)
        passing = passing[np.lexsort((-evidence[passing], ~is_near))]
        searched, stretches = stretches, []
        for row in passing[np.unique(rows[passing, 0], return_index=True)[1]].tolist():
            measure, first, last = searched[rows[row, 0]]
            window = _placed(series, measure, Window(*rows[row, 2:].tolist()))
            shares = float(differences.before[row]), float(differences.after[row])
            move = Move(series, measure, window, evidence[row] - bar, shares, float(dispersions[row]))
            found.setdefault(measure, []).append(move)
            stretches += [(measure, first, window.split), (measure, window.split, last)]
    return [move for moves in found.values() for move in _history(moves)]


def _placed(series: Series, measure: int, window: Window) -> Window:
    splits = np.arange(window.start + 1, window.end)
    splits = splits[np.abs(splits - window.split) <= tuning.USUAL_HISTORY]
    windows = np.stack(np.broadcast_arrays(window.start, splits, window.end), axis=1)
    return window._replace(split=int(splits[series.likelihoods(measure, windows).argmax()]))


def _history(moves: list[Move]) -> list[Move]:
    """One measure's moves in order. A return ends a move, and a ramp is one."""
    moves.sort(key=lambda move: move.window.split)
    kept: list[Move] = []
    for move in moves:
        last = (
            kept[-1] if kept and not kept[-1].has_ended and (kept[-1].margin > 0 or move.margin < 0) else None
        )
        if last and move.window.split - last.window.split <= tuning.LONGEST_EXCURSION:
            # After less than a week, a return is placed by few weekdays. The move itself knows its end.
            end = (
                last.window.end
                if move.window.split < last.window.end < move.window.end
                else move.window.split
            )
            if move.rose != last.rose and _is_undone(last, (end, move.window.end)):
                kept[-1] = replace(last, window=last.window._replace(end=end), has_ended=True)
                continue
            if move.rose == last.rose and move.window.split - last.window.split <= tuning.LEAST_HISTORY:
                shares, margin = (last.shares[0], move.shares[1]), max(last.margin, move.margin)
                kept[-1] = replace(
                    last, window=last.window._replace(end=move.window.end), shares=shares, margin=margin
                )
                continue
        since = kept[-1].window[1 + kept[-1].has_ended] if kept else 0
        if move.window.start < since <= move.window.split - tuning.LEAST_HISTORY:
            move = replace(move, window=move.window._replace(start=since))
        kept.append(move)
    limits = [*(move.window.split for move in kept[1:]), len(moves[0].series.counts)]
    return [
        replace(move, limit=None if move.has_ended else limit)
        for move, limit in zip(kept, limits, strict=True)
    ]


def followed(move: Move) -> Move:
    """With its whole level, which lasts until the next move or fades before. That takes less evidence."""
    if move.limit is None:
        return move
    (start, split, end), series, measure = move.window, move.series, move.measure
    limit, move = min(move.limit, max(end, split + tuning.USUAL_HISTORY)), replace(move, limit=None)
    ends = np.arange(split + 1, min(limit - 1, split + tuning.LONGEST_EXCURSION))
    if len(ends):
        windows = np.stack(np.broadcast_arrays(split, ends, limit), axis=1)
        best = series.likelihoods(measure, windows).argmax()
        found, _ = series.compare(np.array([measure]), windows[[best]], is_return=True)
        has_turned = found.evidence[0] > tuning.SETTLED_QUESTION and found.rose[0] != move.rose
        if has_turned and _is_undone(move, (int(ends[best]), limit)):
            # The newest cases of a route have yet to take it, which is no return.
            has_ended = not move.kind.only_rises or limit < len(series.counts)
            return replace(move, window=Window(start, split, int(ends[best])), has_ended=has_ended)
    whole, _ = series.compare(np.array([measure]), np.array([[start, split, limit]]))
    if not whole.evidence[0] or whole.rose[0] != move.rose:
        return move
    return replace(
        move, window=Window(start, split, limit), shares=(float(whole.before[0]), float(whole.after[0]))
    )


def _is_undone(move: Move, later: tuple[int, int]) -> bool:
    """Whether these periods are more like those before the move than like those after it."""
    before, after = move.series.shares_in(move.measure, move.window[:2], later)
    # The strata are weighted in another way here, which scales both shares.
    scale = move.shares[0] / before if 0 < before < 0.5 and move.shares[0] else 1.0
    return abs(after - before) * scale < abs(move.shares[1] - move.shares[0]) / 2


@lru_cache(maxsize=16)
def _lengths(n_periods: int) -> Ints:
    """Of the sides before and after a split. Both are cut to the stretch that is searched."""
    usual = tuning.USUAL_HISTORY
    pairs = [(usual if after <= usual else 2 * after, after) for after in scales(n_periods)]
    if n_periods > 2 * usual:
        pairs += [(usual // 2, after) for after in scales(usual // 2)]
    return np.array(pairs)


@kernel
def _promising(
    totals: Floats,
    stretches: Ints,
    lengths: Ints,
    demands: tuple[float, float, float, int, bool],
) -> Ints:
    """Rows of (stretch, measure, start, split, end) whose plain totals could pass."""
    least, share, ratio, shortest, only_rises = demands
    rows = [(0, 0, 0, 0, 0)]
    for stretch in range(len(stretches)):
        measure, first, last = stretches[stretch, 0], stretches[stretch, 1], stretches[stretch, 2]
        hits, trials = totals[0][measure], totals[1][measure]
        # Per length: the last row, its split and its evidence. Of windows that overlap, the best is kept.
        rivals = np.full((len(lengths), 3), -np.inf)
        for split in range(first + _SHORTEST_SIDE, last - shortest + 1):
            if trials[split + 1] == trials[split]:
                continue
            tried = (-1, -1)
            for pair, (before, after) in enumerate(lengths):
                start, end = max(split - before, first), min(split + after, last)
                # A long side is tried at fewer splits, and the one that is accepted is then placed exactly.
                if (start, end) == tried or split % ((end - split) // 8 + 1) or end - split < shortest:
                    continue
                tried = (start, end)
                k, m = hits[split] - hits[start], trials[split] - trials[start]
                j, n = hits[end] - hits[split], trials[end] - trials[split]
                rose = j * m > k * n
                if trials[end] == trials[split + shortest - 1] or not m or (only_rises and not rose):
                    continue
                low, high = min(k / m, j / n), max(k / m, j / n)
                is_shown = min(max(k, j), max(m - k, n - j), j if rose else n - j) >= _FEWEST
                if not (is_shown and high - low >= share and high >= ratio * low):
                    continue
                evidence, (row, at, best) = _plain_evidence(k, m, j, n, least), rivals[pair]
                is_rival = 2 * (split - at) <= after
                if evidence > (best if is_rival else least):
                    if not is_rival:
                        row = float(len(rows))
                        rows.append(rows[0])
                    rows[int(row)] = (stretch, measure, start, split, end)
                    rivals[pair] = (row, float(split), evidence)
    return np.array(rows)[1:]


@kernel
def _plain_evidence(k: float, m: float, j: float, n: float, least: float) -> float:
    """Zero if Pearson's statistic, which bounds it and needs no logarithm, stays under `least`."""
    if (j * m - k * n) ** 2 * (m + n) <= least * m * n * (k + j) * (m + n - k - j):
        return 0.0
    total = 0.0
    for seen, of, pooled in (
        (k, m, k + j),
        (j, n, k + j),
        (m - k, m, m + n - k - j),
        (n - j, n, m + n - k - j),
    ):
        total += seen * math.log(seen * (m + n) / (of * pooled)) if seen else 0.0
    return total
