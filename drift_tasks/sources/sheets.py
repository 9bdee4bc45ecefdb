"""Excel workbooks. A sheet is read as the CSV file that it would be saved as, without loss of digits."""

import csv
import io
import zipfile
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Self

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.delimited import MAX_TITLE_LINES, DelimitedReader
from drift_tasks.sources.files import File
from drift_tasks.sources.headings import header_score, listed
from drift_tasks.sources.limits import MAX_WORKBOOK_BYTES
from drift_tasks.sources.stretches import Stretch

_EXACT_DIGITS = 15


@dataclass(frozen=True)
class SheetReader(DelimitedReader):
    lines: tuple[bytes, ...] = field(default=(), repr=False)

    @classmethod
    def cut(cls, file: File, settings: ReadSettings) -> list[Self]:
        from python_calamine import CalamineError, CalamineWorkbook  # Only a workbook pays for it.

        with file.open() as stream:
            content = io.BytesIO(stream.read())
            members = zipfile.ZipFile(content).infolist() if zipfile.is_zipfile(content) else []
            if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES:
                raise InputError(
                    f"{file} unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB, which is the limit. Save it as "
                    "CSV."
                )
        try:
            content.seek(0)
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(content), file, settings)
        except CalamineError as error:
            raise InputError(
                f"Cannot read {file} as a workbook: {str(error)[:200]!r}. Save it again."
            ) from None
        text = io.StringIO()
        rows = sheet.to_python(skip_empty_area=False)
        csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
            map(_cell, row) for row in rows
        )
        return [cls(Stretch(file), settings, tuple(text.getvalue().encode().splitlines(keepends=True)))]

    @property
    def estimated_rows(self) -> int:
        return len(self.lines)

    def _blocks(self, stretch: Stretch, block_bytes: int, skip_lines: int = 0) -> Generator[bytes]:
        n_lines = max(block_bytes // 128, MAX_TITLE_LINES)
        for start in range(skip_lines, max(len(self.lines), skip_lines + 1), n_lines):
            yield b"".join(self.lines[start : start + n_lines])


def _choose_sheet(workbook: Any, file: File, settings: ReadSettings) -> Any:
    names = workbook.sheet_names
    if settings.table:
        if settings.table not in names:
            raise InputError(f"{file} has no sheet {settings.table!r}. Choose `table` from {listed(names)}.")
        return workbook.get_sheet_by_name(settings.table)
    sheets = {name: workbook.get_sheet_by_name(name) for name in names}
    scores = {
        name: max(
            header_score(list(map(_cell, row)), settings) for row in sheet.to_python(nrows=MAX_TITLE_LINES)
        )
        for name, sheet in sheets.items()
        if sheet.height
    }
    if not scores:
        raise InputError(f"{file} is empty: it has no events. Check that the right log was exported.")
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"In {file}, the events could be on any of the sheets {listed(best)}. Name one or several with "
            "`table`."
        )
    return sheets[best[0]]


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        # Longer numbers have lost their last digits, which their spelling must show.
        return f"{value:.0f}" if abs(value) < 10**_EXACT_DIGITS else f"{value:.{_EXACT_DIGITS - 1}E}"
    return " ".join(str(value).splitlines())
