"""Finding a source's files, and opening them."""

import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from hashlib import sha256
from typing import IO
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from drift_tasks.errors import InputError
from drift_tasks.location import Location, is_passing
from drift_tasks.sources.rows import UnreachableError

_CODECS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4", "xz": "xz", "zip": "zip"}
_WILDCARD = re.compile(r"[*?\[]")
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
    def of(cls, location: Location, info: fs.FileInfo, relative_path: str = "") -> "File":
        file = cls(location, info.size, relative_path, info.mtime_ns and info.mtime_ns / 1e9)
        if _is_hidden(relative_path):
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
            raise _error_class(error)(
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
        """Nothing of a binary file."""
        is_packed = self.member or self.codec != "zip"
        for opened in (self.open, self.open_raw) if is_packed else (self.open_raw,):
            with suppress(InputError), opened() as stream:
                text: str = stream.read(200).decode("utf-8-sig", "replace").strip()
                return "" if re.search(r"[\0-\x08]", text) else text.partition("\n")[0][:80].strip()
        return ""

    def _require_unchanged(self) -> None:
        """A log may grow while it is read. After any other change, the rows read may be of two files."""
        try:
            now = self.location.filesystem.get_file_info(self.location.path)
        except OSError as error:
            raise _error_class(error)(f"Cannot read {self}: {error}. Check the access to it.") from None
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
            return sha256(
                stream.read_at(min(self.size, _TAIL_BYTES), max(self.size - _TAIL_BYTES, 0))
            ).digest()
        return b""

    def _only_member(self, archive: zipfile.ZipFile) -> str:
        members = [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(name)]
        members = [name for name in members if not _NOTES.search(name)] or members
        if any(info.flag_bits & 1 for info in archive.infolist()):
            raise InputError(f"{self} is protected by a password. Unpack it, and name the file to read.")
        if len(members) != 1:
            raise InputError(f"{self} holds {len(members)} files. Unpack it, and name the one to read.")
        return members[0]


def find_files(location: Location) -> list[File]:
    """The files of a path, folder or glob, with `part-2` before `part-10`."""
    parts = location.path.split("/")
    try:
        info = location.filesystem.get_file_info(location.path)
        if info.type == fs.FileType.File:
            return [File.of(location, info)]
        n_fixed = len(parts) if info.type == fs.FileType.Directory else len(fixed_parts(location))
        root = "/".join(parts[:n_fixed])
        listed = {info.path: info for info in _expand(location.filesystem, root, parts[n_fixed:])}
    except OSError as error:
        raise _error_class(error)(
            f"Cannot list {location}: {error}. Check the path and the access to it."
        ) from None
    files = [File.of(location.at(path), info, path[len(root) + 1 :]) for path, info in listed.items()]
    _refuse_table_formats(files, location)
    found = [file for file in files if not _is_hidden(file.relative_path)]
    if not found:
        raise InputError(f"There is no file at {location}: it does not exist or is empty. Check the path.")
    return sorted(
        found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(24), file.relative_path)
    )


def fixed_parts(location: Location) -> list[str]:
    """The folders before a glob's first wildcard."""
    parts = location.path.split("/")
    return parts[: next((index for index, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))]


def _error_class(error: Exception) -> type[InputError]:
    return UnreachableError if is_passing(error) else InputError


def _expand(filesystem: fs.FileSystem, folder: str, pattern: list[str]) -> Iterator[fs.FileInfo]:
    """The files that match a glob or lie in a folder that does. Other folders are not entered."""
    listed = filesystem.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=not pattern))
    if pattern[:1] == ["**"]:
        yield from _expand(filesystem, folder, pattern[1:])
    for info in listed:
        if pattern and not fnmatchcase(info.base_name, pattern[0]):
            continue
        if info.type == fs.FileType.File and len(pattern) <= 1:
            yield info
        elif info.type == fs.FileType.Directory and pattern:
            yield from _expand(filesystem, info.path, pattern if pattern[0] == "**" else pattern[1:])


def _is_hidden(path: str) -> bool:
    return any(part.startswith((".", "_")) and "=" not in part for part in path.split("/"))


def _refuse_table_formats(files: list[File], location: Location) -> None:
    if any(
        re.search(r"(^|/)(_delta_log/|\.hoodie/|metadata/.*\.metadata\.json$)", f.relative_path)
        for f in files
    ):
        raise InputError(
            f"{location} is a Delta, Hudi or Iceberg table, whose folder also holds replaced and deleted "
            "rows. Name a Delta or Iceberg table by its own folder, and export a Hudi table as Parquet."
        )
