"""A run is killed before each change that it makes to the output folder, or runs out of space."""

import os
import resource
import shutil
import signal
from contextlib import contextmanager, nullcontext
from itertools import count

import pytest
from pyarrow import fs

import drift_tasks as dt
from drift_tasks import store
from drift_tasks.errors import DriftTasksError
from drift_tasks.location import Location
from drift_tasks.store import atomic, leftovers
from drift_tasks.tables import TABLES
from tests.store.staged import alert_of, comparable, drift, ledger, merge, publish, stage, violation

EARLIER = {"drifts": [drift(8)]}
LATER = {"drifts": [drift(2), drift(8)], "violations": [violation("a", 3)]}

# The process under test forks with Arrow's threads running, which Arrow allows for.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Killed(BaseException):
    pass


@contextmanager
def dying_at(step, die):
    """Let `step` changes through. The next is cut short, and none follows, as after a real kill."""
    steps = count()

    def guard(change, cut_short):
        def guarded(place, *arguments):
            number = next(steps)
            if number == step:
                cut_short(place, *arguments)
            return die() if number >= step else change(place, *arguments)

        return guarded

    def write_half(place, data):
        if place.is_local:
            write(place, data[: len(data) // 2])

    def copy_only(source, target):
        if not source.is_local:
            source.filesystem.copy_file(source.path, target.path)

    write = Location.write_bytes
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Location, "write_bytes", guard(write, write_half))
        patch.setattr(Location, "remove_folder", guard(Location.remove_folder, lambda place: None))
        patch.setattr(atomic, "remove", guard(atomic.remove, lambda place: None))
        patch.setattr(Location, "move_to", guard(Location.move_to, copy_only))
        patch.setattr(Location, "replace_bytes", guard(Location.replace_bytes, lambda place, data: None))
        yield


def is_killed(out, step, work):
    """On disk by SIGKILL. An S3 client cannot be forked, so there it is an exception."""
    if out.is_local:
        return is_child_killed(lambda: dying_at(step, kill_self), work)
    try:
        with dying_at(step, raise_killed):
            work()
    except Killed:
        return True
    return False


def is_child_killed(setting, work):
    if (child := os.fork()) == 0:
        status = 1
        try:
            with setting():
                work()
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def kill_self():
    os.kill(os.getpid(), signal.SIGKILL)


def raise_killed():
    raise Killed


def assert_readable(out):
    """As a plain reader sees it: each file is whole and there once, and each listed run is whole."""
    for name in TABLES:
        for file in (out / name).children():
            assert {f"{i}.parquet" for i in atomic.read_parquet(file)["run_id"].to_pylist()} <= {file.name}
    for run in store.list_runs(out):
        tables = run.tables()
        assert run.n_drifts == len(tables["drifts"]) == len(tables["changes"]) == len(tables["regimes"]) - 1
        assert run.n_violations == len(tables["violations"])
        assert run.report.read_bytes().rstrip().endswith(b"</html>")


def steps_of(out):
    """Every step on disk. On S3, which is slow: before the commit, among the moves, and in the clean-up."""
    return count() if out.is_local else count(8, 15)


@pytest.mark.parametrize("night", [10, 11], ids=["rerun", "next night"])
def test_after_a_kill_at_any_step_a_retry_gives_the_tables_of_a_clean_run(out, tmp_path, night):
    publish(tmp_path / "clean", 10, **EARLIER)
    clean = publish(tmp_path / "clean", night, **LATER)
    template = Location.of(tmp_path / "template")
    earlier, staging = publish(template, 10, **EARLIER), stage(template, night, **LATER)
    for step in steps_of(out):
        here = out / str(step)
        here.make_folder()
        fs.copy_files(template.path, here.path, destination_filesystem=here.filesystem)

        def attempt(here=here):
            return merge(here / "_staging" / staging.name, here)

        if not is_killed(here, step, attempt):
            break
        assert_readable(here)
        if night == 11:
            assert store.list_runs(here)[0].tables() == earlier.tables()
        run = attempt()
        assert comparable(run) == comparable(clean) and ledger(run) == ledger(clean)
        assert not atomic.list_files(here / "_staging", recursive=True)
        assert not atomic.list_files(run.home.file("drafts"), recursive=True)
    assert step > 2 * len(TABLES)


@pytest.mark.parametrize("found", [EARLIER, LATER], ids=["same tables", "other tables"])
def test_a_killed_rerun_that_is_never_retried_loses_no_run_and_no_alert(tmp_path, found):
    publish(tmp_path / "template", 10, **EARLIER)
    staging = stage(tmp_path / "template", 10, **found)
    for step in count():
        out = Location.of(shutil.copytree(tmp_path / "template", tmp_path / str(step)))
        if not is_killed(out, step, lambda out=out: merge(out / "_staging" / staging.name, out)):
            break
        assert store.list_runs(out) or found is LATER
        alert = alert_of(store.open_run(out))
        assert_readable(out)
        assert alert.counts["drift"] == store.open_run(out).n_drifts


def test_a_killed_prune_is_finished_by_the_next(tmp_path):
    latest = [publish(tmp_path / "template", night, **EARLIER) for night in (10, 11)][-1]
    for step in count():
        out = Location.of(shutil.copytree(tmp_path / "template", tmp_path / str(step)))
        if not is_killed(out, step, lambda out=out: dt.prune(out, keep=1)):
            break
        assert_readable(out)
        dt.prune(out, keep=1)
        assert {file.name for name in TABLES for file in (out / name).children()} == {
            f"{latest.run_id}.parquet"
        }


def test_the_staging_data_of_a_killed_process_is_swept_by_the_next_run(tmp_path):
    staging = stage(tmp_path, 10)
    assert is_child_killed(lambda: leftovers.owned(staging), kill_self)
    assert staging.exists()
    publish(tmp_path, 10)
    assert not staging.exists()


@pytest.mark.parametrize("free_bytes", [0, 3000, 8000])
def test_a_full_disk_fails_clearly_and_leaves_the_last_good_results(tmp_path, free_bytes):
    earlier = publish(tmp_path, 10, **EARLIER)
    before, staging = earlier.tables(), stage(tmp_path, 10, **LATER)

    def fail():
        # Writing past a size limit fails as on a full disk. Only the child process has the limit.
        resource.setrlimit(resource.RLIMIT_FSIZE, (free_bytes, free_bytes))
        with pytest.raises(DriftTasksError, match=r"Cannot write to .*Earlier results are intact"):
            merge(staging, tmp_path)

    assert not is_child_killed(nullcontext, fail)
    assert earlier.tables() == before and not earlier.home.file("drafts").exists()
    publish(tmp_path / "clean", 10, **EARLIER)
    assert comparable(merge(staging, tmp_path)) == comparable(publish(tmp_path / "clean", 10, **LATER))


def test_a_disk_that_fills_while_staging_is_named(tmp_path):
    staging = stage(tmp_path, 10)

    def fail():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        with pytest.raises(DriftTasksError, match=r"staging data in .*_staging"), leftovers.owned(staging):
            (staging / "cases").write_bytes(bytes(100))

    assert not is_child_killed(nullcontext, fail)
    assert not staging.exists()
