"""A file or folder, on disk or in an object store."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from pyarrow import ArrowInvalid, fs

from drift_tasks.errors import InputError


@dataclass(frozen=True)
class Location:
    """Picklable, so workers get the credentials with it. As text it is a path or URI without them."""

    store: fs.FileSystem | Callable[[], fs.FileSystem] = field(repr=False)
    """A file system, or what gives one whose temporary credentials are fresh."""
    path: str

    @classmethod
    def of(cls, place: Place) -> Location:
        if isinstance(place, Location):
            return place
        text = os.fspath(place)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), Path(text).expanduser().resolve().as_posix())
        if text.startswith("s3://"):  # A small object then takes one request instead of three.
            text += ("&" if "?" in text else "?") + "allow_delayed_open=true"
        try:
            filesystem, path = fs.FileSystem.from_uri(text)
        except ArrowInvalid:
            # Arrow's own message repeats the URI, which may hold a secret.
            raise InputError(
                f"Cannot use this {urlsplit(text).scheme}:// location. Give a local path, s3://bucket/key, "
                "gs://bucket/key or abfs://container@account.dfs.core.windows.net/path, "
                "with special characters percent-encoded."
            ) from None
        return cls(filesystem, path.rstrip("/"))

    def __reduce__(self) -> tuple[type[Location], tuple[fs.FileSystem, str]]:
        return Location, (self.filesystem, self.path)

    def __truediv__(self, name: str) -> Location:
        return self.at(f"{self.path}/{name}")

    def __str__(self) -> str:
        return (
            self.path if self.is_local else f"{self.filesystem.type_name.replace('gcs', 'gs')}://{self.path}"
        )

    def at(self, path: str) -> Location:
        return Location(self.store, path)

    @property
    def filesystem(self) -> fs.FileSystem:
        return self.store() if callable(self.store) else self.store

    @property
    def is_local(self) -> bool:
        return isinstance(self.store, fs.LocalFileSystem)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return self.at(self.path.rpartition("/")[0] or "/")

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def children(self) -> list[Location]:
        """What a folder holds, by name; nothing if it does not exist."""
        # On GCS, Arrow leaves a folder without a marker object out of a listing that is not recursive.
        is_gcs = self.filesystem.type_name == "gcs"
        found = self.filesystem.get_file_info(
            fs.FileSelector(self.path, allow_not_found=True, recursive=is_gcs)
        )
        names = {info.path.removeprefix(self.path).strip("/").partition("/")[0] for info in found}
        return [self / name for name in sorted(names) if name]

    def read_bytes(self) -> bytes:
        """With one request. A stream of unknown length would take one for each 256 KB."""
        with self.filesystem.open_input_file(self.path) as file:
            return bytes(file.read())

    def write_bytes(self, data: bytes) -> None:
        self.parent.make_folder()
        with self.filesystem.open_output_stream(self.path, compression=None) as stream:
            stream.write(data)

    def replace_bytes(self, data: bytes) -> None:
        """Readers see the old content or the new, also after a kill, a power cut or a full disk."""
        if self.filesystem.type_name == "abfs":  # There, Arrow empties a blob as soon as it opens it.
            aside = self.at(f"{self.path}.{uuid4().hex[:8]}.draft")
            aside.write_bytes(data)
            return aside.move_to(self)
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
        try:
            self.filesystem.delete_dir(self.path)
        except OSError as error:  # On GCS also after success, if the folder had no marker object.
            if not isinstance(error, FileNotFoundError) and self.exists():
                raise

    def move_to(self, target: Location) -> None:
        """Readers see the old target or the new. An object store may keep the source if this is cut short."""
        target.parent.make_folder()
        if self.filesystem.type_name == "abfs":  # Azure moves only with a hierarchical namespace.
            self.filesystem.copy_file(self.path, target.path)
            self.filesystem.delete_file(self.path)
        else:
            self.filesystem.move(self.path, target.path)


type Place = str | os.PathLike[str] | Location
