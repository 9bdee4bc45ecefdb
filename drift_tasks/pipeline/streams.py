"""Runs a function on every staged stream: small ones packed into tasks, huge ones spread over the workers."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from drift_tasks.log.batch import MOST_BATCHED, StreamBatch
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.shuffle.stream_logs import to_batch
from drift_tasks.pipeline.staged_cases import StagedCases
from drift_tasks.pipeline.staging import Partitions, Stream

type PerStream[Result] = Callable[[Stream, Cases], Result]
type PerBatch[Result] = Callable[[list[Stream], StreamBatch], Result]
type _Task[Packed] = Callable[[list[Stream], Cases | None], Packed]
"""Gets the small streams of a partition, or a huge stream with its cases."""

_HUGE_STREAMS_AT_ONCE = 4


def map_streams[Result, Packed](
    partitions: Partitions,
    streams: Iterable[Stream],
    runner: Runner,
    function: PerStream[Result],
    pack: Callable[[Iterable[tuple[Stream, Result]]], Packed],
    spread: bool = True,
) -> list[Packed]:
    """`pack` gets the results of consecutive streams where they were computed, so they need not travel.

    Unless `spread`, a huge stream is one task too.
    """
    task = partial(_stream_by_stream, partitions, function, pack)
    return _run(partitions, streams, runner, task, spread)


def map_batches[Result, Packed](
    partitions: Partitions,
    streams: Iterable[Stream],
    runner: Runner,
    function: PerBatch[Result],
    pack: Callable[[list[tuple[list[Stream], Result]]], Packed],
) -> list[Packed]:
    """As `map_streams`, for many streams at once."""
    return _run(partitions, streams, runner, partial(_batch_by_batch, partitions, function, pack))


def collect[Result](
    partitions: Partitions,
    streams: Iterable[Stream],
    runner: Runner,
    function: PerStream[Result],
    spread: bool = True,
) -> dict[str, Result]:
    """The function's result for each stream, by name. For results that are small."""
    packs = map_streams(partitions, streams, runner, function, list, spread)
    return {stream.name: result for pack in packs for stream, result in pack}


def _run[Packed](
    partitions: Partitions,
    streams: Iterable[Stream],
    runner: Runner,
    task: _Task[Packed],
    spread: bool = True,
) -> list[Packed]:
    """The results are in the order of the streams."""
    small: dict[int, list[Stream]] = {}
    huge = []
    for stream in streams:
        index = partitions.index_of(stream.first_row)
        if stream.first_row + stream.n_cases <= partitions.bounds[index + 1]:
            small.setdefault(index, []).append(stream)
        else:
            huge.append(stream)

    def coordinate(stream: Stream) -> Packed:
        if spread:
            return task([stream], StagedCases(partitions, stream, runner))
        return runner.map(partial(task, [stream]), [StagedCases(partitions, stream)])[0]

    with ThreadPoolExecutor(_HUGE_STREAMS_AT_ONCE) as coordinators:
        futures = {stream.first_row: coordinators.submit(coordinate, stream) for stream in huge}
        try:
            packs = runner.map(partial(_of_small, task), small.values(), homes=partitions.homes_of(small))
            by_row = {own[0].first_row: pack for own, pack in zip(small.values(), packs, strict=True)}
            by_row |= {row: future.result() for row, future in futures.items()}
        except BaseException:
            runner.cancel()
            raise
    return [by_row[row] for row in sorted(by_row)]


def _of_small[Packed](task: _Task[Packed], streams: list[Stream]) -> Packed:
    return task(streams, None)


def _stream_by_stream[Result, Packed](
    partitions: Partitions,
    function: PerStream[Result],
    pack: Callable[[Iterable[tuple[Stream, Result]]], Packed],
    streams: list[Stream],
    huge: Cases | None,
) -> Packed:
    logs = partitions.logs(streams) if huge is None else [huge]
    return pack((stream, function(stream, log)) for stream, log in zip(streams, logs, strict=True))


def _batch_by_batch[Result, Packed](
    partitions: Partitions,
    function: PerBatch[Result],
    pack: Callable[[list[tuple[list[Stream], Result]]], Packed],
    streams: list[Stream],
    huge: Cases | None,
) -> Packed:
    if huge is not None:
        return pack([(streams, function(streams, StreamBatch.of_one(huge)))])
    return pack([(own, function(own, _batch_of(partitions, own))) for own in _batched(streams)])


def _batched(streams: list[Stream]) -> Iterator[list[Stream]]:
    """Runs of neighbours. A stream whose repeats are dropped is not as it is stored, so it has none."""
    members: list[Stream] = []
    total = next_row = 0
    for stream in streams:
        size = MOST_BATCHED if stream.drops_repeats else max(stream.n_events, stream.n_cases)
        if members and (total + size > MOST_BATCHED or stream.first_row != next_row):
            yield members
            members, total = [], 0
        members.append(stream)
        total, next_row = total + size, stream.first_row + stream.n_cases
    yield members


def _batch_of(partitions: Partitions, streams: list[Stream]) -> StreamBatch:
    first, sizes = streams[0], [stream.n_cases for stream in streams]
    if len(streams) == 1:
        return StreamBatch.of_one(partitions.slice(first, Span(0, first.n_cases)))
    cases = partitions.read(first.first_row, first.first_row + sum(sizes))
    return to_batch(cases, sizes, partitions.activities, partitions.view)
