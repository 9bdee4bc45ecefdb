"""Zeek's logs: values between tabs, under a `#fields` header."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Bools, to_arrow
from drift_tasks.sources.rows import distinct_names
from drift_tasks.sources.stretches import Stretch
from drift_tasks.sources.textlines import LineReader, Parsed, split_lines
from drift_tasks.sources.vectors import equals, from_mask, integers, is_blank, null_where, to_mask

_HEADER_BYTES = 1 << 16


@dataclass(frozen=True)
class ZeekReader(LineReader):
    description = "its #fields header"

    @cached_property
    def _header(self) -> dict[str, list[str]]:
        with closing(Stretch(self.file).blocks(self.settings.encoding, _HEADER_BYTES)) as blocks:
            lines = split_lines(next(blocks, b"")).to_pylist()
        header = {
            key: values for key, *values in (line.split("\t") for line in lines[::-1] if line[:1] == "#")
        }
        if "#fields" not in header:
            raise InputError(f"{self} has no #fields line, with tabs between the names, as Zeek's logs have.")
        return header

    def is_filler(self, lines: pa.Array) -> Bools:
        is_note = to_mask(pc.starts_with(lines, "#"))
        for key, *names in (line.split("\t") for line in lines.filter(from_mask(is_note)).to_pylist()):
            if key == "#fields" and names != self._header[key]:
                raise InputError(f"{self} joins logs with different #fields. Give them as separate files.")
        return is_note | is_blank(lines)

    def parse(self, lines: pa.Array) -> Parsed:
        names, cells = distinct_names(self._header["#fields"]), pc.split_pattern(lines, "\t")
        offsets = integers(cells.offsets)
        values = cells.values
        for key, usual in (("#unset_field", "-"), ("#empty_field", "(empty)")):
            values = null_where(values, equals(values, self._header.get(key, [usual])[0]))
        fits = np.diff(offsets) == len(names)
        columns = {
            name: values.take(to_arrow(offsets[:-1] + index * fits)) for index, name in enumerate(names)
        }
        return Parsed(columns, fits)
