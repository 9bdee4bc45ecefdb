"""A text file in stretches of whole lines, so that several workers can share it."""

import codecs
import re
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import ClassVar, Self

from drift_tasks.log.arrays import Ints
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.files import File
from drift_tasks.sources.limits import MAX_LINE_BYTES, line_too_long
from drift_tasks.sources.rows import PIECE_ROWS

STRETCH_BYTES = 32 << 20
_FEW_STRETCHES = 32
_LINE_BREAK = re.compile(rb"\r\n?|\n")
_HAS_PLAIN_LINE_BREAKS = re.compile(r"utf-8|ascii|cp125|iso8859")

type FindStart = Callable[[bytes], int | None]
"""Where a row surely begins in text from the middle of a file."""


def after_line_break(text: bytes) -> int | None:
    return text.find(b"\n") + 1 or None


@dataclass(frozen=True)
class Stretch:
    file: File = field(hash=False)
    start: int = 0
    end: int | None = None
    earlier_starts: tuple[int, ...] = field(default=(), compare=False)

    def blocks(
        self, encoding: str, block_bytes: int, separators: bytes = b"\n", skip_lines: int = 0
    ) -> Generator[bytes]:
        """UTF-8 without a byte-order mark, in blocks that end at a line break or another separator."""
        with self.file.open_utf8(encoding, self.start, self.end) as stream:
            rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
            if b"\0" in rest and not self.start:
                raise self.file.wrong_encoding(encoding, "it begins with zero bytes")
            ahead = b""
            while text := b"".join([rest, ahead, stream.read(block_bytes)]):
                # A last line without a line break belongs to this block, which may be the sample.
                if not (ahead := stream.read(1)) and not text.endswith(b"\n"):
                    text += b"\n"
                end = max(map(text.rfind, separators))
                # A final \r waits, since \n may follow it.
                end = max(end, text.rfind(b"\r", max(end, 0), -1)) + 1
                text, rest = text[:end], text[end:]
                if len(rest) > MAX_LINE_BYTES:
                    raise line_too_long(self.file)
                if skip_lines:
                    *skipped, text = _LINE_BREAK.split(text, skip_lines)
                    skip_lines -= len(skipped)
                if end and not skip_lines:
                    yield text

    def place(self, line: int) -> str:
        """Of a line of this stretch, from 1."""
        return f"{self.file}, line {self._n_earlier_lines + line}"

    def places(self, lines: Ints) -> Callable[[int], str]:
        """Of the rows that begin on these lines."""
        return lambda index: self.place(lines[index])

    @cached_property
    def _n_earlier_lines(self) -> int:
        """Counted only once a message needs a line's number."""
        ends = (*self.earlier_starts, self.start)[1:]
        return sum(
            _count_lines(Stretch(self.file, *span)) for span in zip(self.earlier_starts, ends, strict=True)
        )


@lru_cache(maxsize=1 << 12)
def _count_lines(stretch: Stretch) -> int:
    with stretch.file.open_utf8("utf-8", stretch.start, stretch.end) as stream:
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(1 << 22), b""))


@dataclass(frozen=True)
class TextReader:
    """What the readers of all text formats share."""

    stretch: Stretch
    settings: ReadSettings
    bytes_per_event: ClassVar[int]

    @classmethod
    def cut(cls, file: File, settings: ReadSettings) -> list[Self]:
        whole = cls(Stretch(file), settings)
        n_bytes = max(STRETCH_BYTES, min(file.size // _FEW_STRETCHES, PIECE_ROWS * cls.bytes_per_event))
        if file.codec or (n_stretches := file.size // n_bytes) < 2:
            return [whole]
        with file.decoding(settings.encoding):
            is_plain = _HAS_PLAIN_LINE_BREAKS.match(codecs.lookup(settings.encoding).name)
        if not is_plain or (find_start := whole.start_finder()) is None:
            return [whole]
        starts = [0]
        with file.open_raw() as raw:
            for offset in (file.size * index // n_stretches for index in range(1, n_stretches)):
                found = find_start(raw.read_at(MAX_LINE_BYTES + (1 << 17), offset))
                if found is not None and starts[-1] < offset + found < file.size:
                    starts.append(offset + found)
        return [
            cls(Stretch(file, start, end, tuple(starts[:index])), settings)
            for index, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True))
        ]

    def start_finder(self) -> FindStart | None:
        """None for a format that can only be read from its beginning."""
        return None

    def __str__(self) -> str:
        return str(self.file)

    @property
    def file(self) -> File:
        return self.stretch.file

    @property
    def estimated_rows(self) -> int:
        return ((self.stretch.end or self.file.plain_size) - self.stretch.start) // self.bytes_per_event
