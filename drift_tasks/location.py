"""A file or folder, on disk or in an object store."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from pyarrow import ArrowInvalid, fs

from drift_tasks.errors import InputError


class BoundToProcessError(TypeError):
    """Raised in pickling what only this process can reach. A task that holds it runs here, on a thread."""


@dataclass(frozen=True)
class Location:
    """Picklable, so workers get the credentials with it. As text it is a path or URI without them."""

    filesystem: fs.FileSystem = field(repr=False)
    path: str

    @classmethod
    def of(cls, place: Place) -> Location:
        if isinstance(place, Location):
            return place
        text = os.fspath(place)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), Path(text).expanduser().resolve().as_posix())
        try:
            filesystem, path = fs.FileSystem.from_uri(text)
        except ArrowInvalid:
            # Arrow's own message repeats the URI, which may hold a secret.
            raise InputError(
                f"Cannot use this {urlsplit(text).scheme}:// location. Give a local path or s3://bucket/key, "
                "with special characters percent-encoded."
            ) from None
        return cls(filesystem, path.rstrip("/"))

    def __truediv__(self, name: str) -> Location:
        return Location(self.filesystem, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else f"{self.filesystem.type_name}://{self.path}"

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.filesystem, self.path.rpartition("/")[0] or "/")

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def children(self) -> list[Location]:
        """What a folder holds, by name; nothing if it does not exist."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [Location(self.filesystem, path) for path in sorted(info.path for info in found)]

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write_bytes(self, data: bytes) -> None:
        self.parent.make_folder()
        with self.filesystem.open_output_stream(self.path, compression=None) as stream:
            stream.write(data)

    def replace_bytes(self, data: bytes) -> None:
        """Readers see the old content or the new, also after a kill, a power cut or a full disk."""
        if not self.is_local:  # An object appears only once it is whole.
            return self.write_bytes(data)
        self.parent.make_folder()
        draft = Path(f"{self.path}.{uuid4().hex[:8]}.draft")
        try:
            with draft.open("wb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(self.path, draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def make_folder(self) -> None:
        if self.is_local:  # Object stores need none, and would hold an empty marker object.
            self.filesystem.create_dir(self.path)

    def remove_folder(self) -> None:
        if self.exists():
            self.filesystem.delete_dir(self.path)


Place = str | os.PathLike[str] | Location
