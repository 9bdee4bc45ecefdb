"""Runs a function on every staged stream: small ones packed into tasks, huge ones spread over the workers."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from drift_tasks.log.eventlog import Cases
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.staged_cases import StagedCases
from drift_tasks.pipeline.staging import Partitions, Stream

Result = TypeVar("Result")
Packed = TypeVar("Packed")
PerStream = Callable[[Stream, Cases], Result]

_HUGE_STREAMS_AT_ONCE = 4


def map_streams(
    partitions: Partitions,
    streams: Iterable[Stream],
    runner: Runner,
    function: PerStream[Result],
    pack: Callable[[list[tuple[Stream, Result]]], Packed],
    spread: bool = True,
) -> list[Packed]:
    """`pack` gets the results of consecutive streams where they were computed, so they need not travel.

    Unless `spread`, a huge stream is one task too.
    """
    small: dict[int, list[Stream]] = {}
    huge = []
    for stream in streams:
        index = partitions.index_of(stream.first_row)
        if stream.first_row + stream.n_cases <= partitions.bounds[index + 1]:
            small.setdefault(index, []).append(stream)
        else:
            huge.append(stream)

    work = _Work(partitions, function, pack)
    with ThreadPoolExecutor(_HUGE_STREAMS_AT_ONCE) as coordinators:
        if spread:
            others = [coordinators.submit(work.on_huge, stream, runner) for stream in huge]
        else:
            others = [
                coordinators.submit(lambda s: runner.map(work.on_huge, [s])[0], stream) for stream in huge
            ]
        try:
            packs = runner.map(work.on_small, small.values(), homes=partitions.homes_of(small))
            return packs + [future.result() for future in others]
        except BaseException:
            runner.cancel()
            raise


def collect(
    partitions: Partitions,
    streams: Iterable[Stream],
    runner: Runner,
    function: PerStream[Result],
    spread: bool = True,
) -> dict[str, Result]:
    """The function's result for each stream, by name. For results that are small."""
    packs = map_streams(partitions, streams, runner, function, list, spread)
    results = sorted((pair for pack in packs for pair in pack), key=lambda pair: pair[0].first_row)
    return {stream.name: result for stream, result in results}


@dataclass(frozen=True)
class _Work(Generic[Result, Packed]):
    partitions: Partitions
    function: PerStream[Result]
    pack: Callable[[list[tuple[Stream, Result]]], Packed]

    def on_small(self, streams: list[Stream]) -> Packed:
        logs = zip(streams, self.partitions.logs(streams), strict=True)
        return self.pack([(stream, self.function(stream, log)) for stream, log in logs])

    def on_huge(self, stream: Stream, runner: Runner | None = None) -> Packed:
        return self.pack([(stream, self.function(stream, StagedCases(self.partitions, stream, runner)))])
