"""Finding the files of a path, folder or glob."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from pyarrow import fs

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.sources.files import File, is_hidden
from drift_tasks.sources.rows import error_class_for

_WILDCARD = re.compile(r"[*?\[]")
_OF_LAKE = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/.*\.metadata\.json$)")


def find_files(location: Location) -> list[File]:
    """In order of their names, with `part-2` before `part-10`."""
    parts = location.path.split("/")
    try:
        info = location.filesystem.get_file_info(location.path)
        if info.type == fs.FileType.File:
            return [File.of(location, info)]
        n_fixed = len(parts) if info.type == fs.FileType.Directory else len(fixed_parts(location))
        root = "/".join(parts[:n_fixed])
        listed = {info.path: info for info in _expand(location.filesystem, root, parts[n_fixed:])}
    except OSError as error:
        raise error_class_for(error)(
            f"Cannot list {location}: {error}. Check the path and the access to it."
        ) from None
    files = [File.of(location.at(path), info, path[len(root) + 1 :]) for path, info in listed.items()]
    if any(_OF_LAKE.search(file.relative_path) for file in files):
        raise InputError(
            f"{location} is a Delta, Hudi or Iceberg table, whose folder also holds replaced and deleted "
            "rows. Name a Delta or Iceberg table by its own folder, and export a Hudi table as Parquet."
        )
    found = [file for file in files if not is_hidden(file.relative_path)]
    if not found:
        raise InputError(f"There is no file at {location}: it does not exist or is empty. Check the path.")
    return sorted(
        found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(24), file.relative_path)
    )


def fixed_parts(location: Location) -> list[str]:
    """The folders before a glob's first wildcard."""
    parts = location.path.split("/")
    return parts[: next((index for index, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))]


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
