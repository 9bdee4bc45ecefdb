"""One file of a source: opening it, and blaming it for what fails meanwhile."""

import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import IO
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.sources.rows import UnreachableError, error_class_for

_CODECS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4", "xz": "xz", "zip": "zip"}
_NOTES = re.compile(r"(?i)(^|/)(readme|licen[cs]e)[^/]*$|\.md$")
_DAMAGE = (
    OSError,
    EOFError,
    UnicodeDecodeError,
    pa.ArrowException,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    NotImplementedError,
)
_TAIL_BYTES = 1 << 10
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    location: Location
    size: int
    relative_path: str = ""
    """Below the folder or glob that names the source; empty for a source of one file."""
    modified: float | None = None
    """In seconds since 1970, when the file was listed."""
    tail: bytes = b""
    """A digest of a local file's last bytes, by which it is known again after it has grown."""
    member: str = ""
    """The name of the file within a zip archive."""

    @classmethod
    def of(cls, location: Location, info: fs.FileInfo, relative_path: str = "") -> File:
        file = cls(location, info.size, relative_path, info.mtime_ns and info.mtime_ns / 1e9)
        if is_hidden(relative_path):
            return file
        if location.is_local:
            file = replace(file, tail=file._tail())
        if file.codec != "zip":
            return file
        with file.quoting(), file.open_raw() as raw:
            return replace(file, member=file._only_member(zipfile.ZipFile(raw)))

    def __str__(self) -> str:
        return str(self.location)

    @cached_property
    def codec(self) -> str | None:
        return _CODECS.get(self.location.name.lower().rpartition(".")[2])

    @cached_property
    def suffix(self) -> str:
        """The format's suffix, before that of any compression."""
        own = self.location.name.lower().split(".")[1 : -1 if self.codec else None]
        parts = self.member.lower().rpartition("/")[2].split(".")[1:] or own
        return parts[-1] if parts else ""

    @property
    def plain_size(self) -> int:
        """Roughly, since logs shrink about fifteenfold."""
        return self.size * (15 if self.codec else 1)

    @property
    def case_prefix(self) -> str:
        """Formats that hold whole cases number them file by file, so their ids need the file's name."""
        return self.relative_path and f"{self.relative_path}/"

    @cached_property
    def partition(self) -> dict[str, str]:
        """The values that hive folders such as `day=2024-01-31` give to all rows."""
        pairs = (folder.split("=", 1) for folder in self.relative_path.split("/")[:-1] if "=" in folder)
        return {unquote(key): unquote(value).replace(_HIVE_NULL, "") for key, value in pairs}

    @contextmanager
    def open_raw(self) -> Iterator[pa.NativeFile]:
        """Whatever fails while the file is open is reported as this file's fault."""
        try:
            with self.location.filesystem.open_input_file(self.location.path) as stream:
                yield stream
        except InputError:
            self._require_unchanged()
            raise
        except _DAMAGE as error:
            self._require_unchanged()
            raise error_class_for(error)(
                f"Cannot read {self}: {str(error)[:300].strip().rstrip('.')!r}. Check that the file is "
                "readable, whole and of the format that its name says."
            ) from None
        self._require_unchanged()

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """The bytes, decompressed."""
        with self.open_raw() as raw, ExitStack() as stack:
            if self.codec == "xz":
                yield pa.input_stream(stack.enter_context(lzma.open(raw)))
            elif self.codec == "zip":
                archive = stack.enter_context(zipfile.ZipFile(raw))
                yield pa.input_stream(stack.enter_context(archive.open(self.member)))
            else:
                yield pa.CompressedInputStream(raw, self.codec) if self.codec else raw

    @contextmanager
    def open_utf8(self, encoding: str, start: int = 0, end: int | None = None) -> Iterator[pa.NativeFile]:
        """Bytes in UTF-8. A file that claims to be in it is passed on unchecked."""
        with self.open() as stream, self.decoding(encoding):
            if start or end:
                stream = stream.get_stream(start, (end or stream.size()) - start)
            yield pa.transcoding_input_stream(stream, encoding, "utf-8")

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[IO[str]]:
        with self.open() as stream, self.decoding(encoding):
            yield io.TextIOWrapper(stream, encoding)

    @contextmanager
    def decoding(self, encoding: str) -> Iterator[None]:
        try:
            codecs.lookup(encoding)
        except LookupError:
            raise self.wrong_encoding(encoding, "no encoding has that name") from None
        try:
            yield
        except UnicodeError as error:
            raise self.wrong_encoding(encoding, error) from None

    def wrong_encoding(self, encoding: str, cause: object) -> InputError:
        return InputError(
            f"{self} is not text in the encoding {encoding} ({cause}). Save it as UTF-8, or name its "
            "encoding with `encoding`, such as cp1252 or utf-16."
        )

    @contextmanager
    def quoting(self) -> Iterator[None]:
        """Adds the first line to errors."""
        try:
            yield
        except UnreachableError:
            raise
        except InputError as error:
            if not (line := self._first_line()):
                raise
            raise InputError(
                f"{error} Its first line begins {line!r}. A failed download leaves HTML or a Git LFS "
                "pointer there."
            ) from None

    def _first_line(self) -> str:
        """Unpacked if that works, since the file may not be what its name says. Nothing of a binary file."""
        can_unpack = self.member or self.codec != "zip"
        for opened in (self.open, self.open_raw) if can_unpack else (self.open_raw,):
            with suppress(InputError), opened() as stream:
                text: str = stream.read(200).decode("utf-8-sig", "replace").strip()
                return "" if re.search(r"[\0-\x08]", text) else text.partition("\n")[0][:80].strip()
        return ""

    def _require_unchanged(self) -> None:
        """A log may grow while it is read. After any other change, the rows read may be of two files."""
        try:
            now = self.location.filesystem.get_file_info(self.location.path)
        except OSError as error:
            raise error_class_for(error)(f"Cannot read {self}: {error}. Check the access to it.") from None
        # Object stores round the time in one kind of answer and not in another.
        slack = 0 if self.location.is_local else 1
        is_touched = now.mtime_ns and self.modified and abs(now.mtime_ns / 1e9 - self.modified) > slack
        has_grown = (now.size or 0) > self.size and self.tail and self._tail() == self.tail
        if (now.size != self.size or is_touched) and not has_grown:
            raise UnreachableError(
                f"{self} was replaced or changed while it was read. Run again once it is written."
            )

    def _tail(self) -> bytes:
        with suppress(OSError), self.location.filesystem.open_input_file(self.location.path) as stream:
            n_bytes = min(self.size, _TAIL_BYTES)
            return sha256(stream.read_at(n_bytes, self.size - n_bytes)).digest()
        return b""

    def _only_member(self, archive: zipfile.ZipFile) -> str:
        members = [name for name in archive.namelist() if not name.endswith("/") and not is_hidden(name)]
        members = [name for name in members if not _NOTES.search(name)] or members
        if any(info.flag_bits & 1 for info in archive.infolist()):
            raise InputError(f"{self} is protected by a password. Unpack it, and name the file to read.")
        if len(members) != 1:
            raise InputError(f"{self} holds {len(members)} files. Unpack it, and name the one to read.")
        return members[0]


def is_hidden(path: str) -> bool:
    return any(part.startswith((".", "_")) and "=" not in part for part in path.split("/"))
