"""Changing several files of the output folder as one.

The new files are written aside. A small commit record then makes the change final, and the files are moved
into place. Whoever takes the audit's lock next finishes a commit that was cut short.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

from pydantic import BaseModel

from drift_tasks.errors import DriftTasksError
from drift_tasks.location import Location
from drift_tasks.store import atomic
from drift_tasks.store.locking import Confirm, exclusively


class _Commit(BaseModel, defer_build=True):
    """Paths are relative to the output folder."""

    drafts: str
    removals: list[str]
    placements: list[str]


@dataclass(frozen=True)
class Home:
    """One audit's own folder, which holds its ledger, its history and its lock."""

    out: Location
    key: str

    @staticmethod
    def all_in(out: Location) -> list[Home]:
        return [Home(out, folder.name) for folder in (out / "_ledger").children() if folder.name[0] != "."]

    @property
    def folder(self) -> Location:
        return self.out / f"_ledger/{self.key}"

    def path(self, name: str) -> str:
        return f"_ledger/{self.key}/{name}"

    def file(self, name: str) -> Location:
        return self.out / self.path(name)

    @property
    def is_committing(self) -> bool:
        return self.file("commit.json").exists()

    @contextmanager
    def locked(self) -> Iterator[Writer]:
        with exclusively(self.folder) as confirm:
            writer = Writer(self, confirm)
            writer.finish()
            yield writer


@dataclass(frozen=True)
class Writer:
    home: Home
    confirm_lock: Confirm

    def commit(self, contents: Mapping[str, bytes], removals: Sequence[str] = ()) -> None:
        """Remove some files in order, then put others in place, the last of them last."""
        commit = _Commit(drafts=uuid4().hex, removals=list(removals), placements=list(contents))
        try:
            drafts = zip(self._drafts(commit), contents.values(), strict=True)
            atomic.for_each(self.home.out, lambda pair: atomic.write_durably(*pair), drafts)
            self.confirm_lock()
            self.home.file("commit.json").replace_bytes(commit.model_dump_json().encode())
        except OSError as error:
            if not self.home.is_committing:
                self.home.file("drafts").remove_folder()
            raise DriftTasksError(
                f"Cannot write to {self.home.out}: {error}. Earlier results are intact. "
                "Free some space or mend the permissions, then run it again."
            ) from error
        self.finish()

    def finish(self) -> None:
        record = self.home.file("commit.json")
        if record.exists():
            try:
                self._apply(atomic.parsed(record, _Commit.model_validate_json, "Then run its night again."))
            except OSError as error:
                raise DriftTasksError(
                    f"Cannot put the results in place in {self.home.out}: {error}. "
                    "They are kept, and a retry or the next run completes them."
                ) from error
            atomic.remove(record)
        self.home.file("drafts").remove_folder()

    def _apply(self, commit: _Commit) -> None:
        drafts = self._drafts(commit)
        waiting = {info.path for info in atomic.list_files(drafts[0].parent)}
        # Once the first draft has moved, a path to remove may already hold something new.
        if drafts[0].path in waiting:
            for path in commit.removals:
                atomic.remove(self.home.out / path)
        targets = (self.home.out / path for path in commit.placements)
        moves = [pair for pair in zip(drafts, targets, strict=True) if pair[0].path in waiting]
        # The first move ends the removals and the last lists the run, so only those between go side by side.
        for batch in (moves[:1], moves[1:-1], moves[1:][-1:]):
            atomic.for_each(self.home.out, lambda pair: pair[0].move_to(pair[1]), batch)

    def _drafts(self, commit: _Commit) -> list[Location]:
        return [self.home.file(f"drafts/{commit.drafts}/{index}") for index in range(len(commit.placements))]
