import json
import os
import subprocess
import sys
from datetime import timedelta

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

from drift_tasks.cli import main
from drift_tasks.simulation import OPENING_DAY, Strike, office
from drift_tasks.tables import TABLES


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for name, drifts, seed in (("drifting", "2", "0"), ("stable", "0", "0")):
        options = ["--cases", "3000", "--drifts", drifts, "--seed", seed, "--pattern", "rp"]
        assert main(["simulate", "--out", str(folder / f"{name}.csv"), *options]) == 0
    return folder


@pytest.fixture(scope="module")
def slowed(tmp_path_factory):
    """An office in which only a wait changes, on day 60."""
    path = tmp_path_factory.mktemp("office") / "orders.parquet"
    pq.write_table(office(90, [Strike("wait", day=60, size=3)], per_day=30), path)
    return path


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_tables_are_readable(out):
    for name, contract in TABLES.items():
        frame = pd.read_parquet(out / name)
        assert list(frame.columns) == contract.schema.names
        assert duckdb.connect().execute(
            "SELECT count(*) FROM read_parquet(?)", [f"{out}/{name}/*.parquet"]
        ).fetchone() == (len(frame),)


def test_audit_publishes_and_a_rerun_replaces_itself(cli, logs, tmp_path):
    assert cli("audit", logs / "drifting.csv", "--out", tmp_path)[0] == 0
    status, output, _ = cli("audit", logs / "drifting.csv", "--out", tmp_path, "--json", "--fail-on-drift")
    assert status == 1
    assert [drift["start_position"] for drift in json.loads(output)["drifts"]] == pytest.approx(
        [1000, 2000], abs=5
    )
    assert_tables_are_readable(tmp_path)
    assert len(pd.read_parquet(tmp_path / "runs")) == 1

    (report,) = (tmp_path / "reports").glob("drifting_*.html")
    page = report.read_bytes()
    report.unlink()
    assert cli("report", tmp_path)[:2] == (0, f"{report}\n")
    assert report.read_bytes() == page


def test_detect_fails_only_on_a_finding(cli, logs):
    assert cli("detect", logs / "stable.csv", "--fail-on-drift")[0] == 0
    assert cli("detect", logs / "drifting.csv")[0] == 0
    status, output, _ = cli("detect", logs / "drifting.csv", "--fail-on-drift", "--json")
    assert (status, len(json.loads(output)["drifts"])) == (1, 2)


@pytest.mark.parametrize("command", ["detect", "audit"])
def test_a_shift_trips_only_its_own_gate(cli, slowed, tmp_path, command):
    arguments = [command, slowed, *(["--out", tmp_path] if command == "audit" else [])]
    assert cli(*arguments, "--fail-on-drift")[0] == 0
    status, output, _ = cli(*arguments, "--fail-on-shift", "--json")
    result = json.loads(output)
    assert (status, result["streams"][0]["verdict"]) == (1, "shifted")
    assert result["shifts"][0]["activity"] == "Receive payment"


def test_replay_and_compare_name_the_slower_step(cli, slowed):
    alerts = json.loads(cli("replay", slowed, "--every", "14d", "--lookback", "60d", "--json")[1])["alerts"]
    assert "“Receive payment”" in alerts[0]["summary"]
    at = (OPENING_DAY + timedelta(days=60)).isoformat()
    assert "Receive payment" in json.loads(cli("compare", slowed, "--at", at, "--json")[1])["summary"]


def test_several_sources_are_one_log(cli, tmp_path):
    (tmp_path / "orders.csv").write_text("case,activity,time\n1,order,2025-03-01\n2,order,2025-03-02\n")
    (tmp_path / "payments.csv").write_text("case,activity,time\n2,pay,2025-03-03\n3,pay,2025-03-04\n")
    output = cli("detect", tmp_path / "orders.csv", tmp_path / "payments.csv", "--json")[1]
    assert json.loads(output)["streams"][0]["n_cases"] == 3


@pytest.mark.parametrize("publish", [False, True])
def test_a_baseline_screens_another_log(cli, logs, tmp_path, publish):
    spec, out = tmp_path / "baseline.json", ["--out", tmp_path / "out"] if publish else []
    assert cli("baseline", logs / "stable.csv", "--out", spec)[0] == 0
    own = json.loads(cli("check", logs / "stable.csv", "--spec", spec, "--json", *out)[1])
    assert len(own["scores"]) <= 30
    status, output, _ = cli(
        "check", logs / "drifting.csv", "--spec", spec, "--fail-on-violation", "--json", *out
    )
    assert status == 1
    drifted = [995 <= row["position"] <= 2005 for row in json.loads(output)["scores"]]
    assert sum(drifted) > 300 and drifted.count(False) <= 30


def test_mine_and_contrast(cli, tmp_path):
    (tmp_path / "log.tab").write_text("a\tb\na\tb\na\tc\n")
    (tmp_path / "log.labels").write_text("good\ngood\nbad\n")
    rules = json.loads(cli("mine", tmp_path / "log.tab", "--json")[1])["rules"]
    assert ("Init", "a") in [(rule["template"], rule["a"]) for rule in rules]
    separating = json.loads(
        cli("contrast", tmp_path / "log.tab", "--labels", tmp_path / "log.labels", "--json")[1]
    )
    assert separating["rules"][0]["gap"] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "drifting.csv"),
        ("case_id,timestamp\n1,2025-01-01\n", "activity"),
        ("case_id,activity\n", "no "),
    ],
    ids=["missing file", "missing column", "empty log"],
)
def test_bad_input_is_one_paragraph_and_leaves_earlier_results(cli, logs, tmp_path, content, cause):
    source, out = tmp_path / "drifting.csv", tmp_path / "out"
    source.write_bytes((logs / "drifting.csv").read_bytes())
    assert cli("audit", source, "--out", out)[0] == 0
    before = files_in(out)
    source.unlink() if content is None else source.write_text(content)
    status, output, message = cli("audit", source, "--out", out)
    assert (status, output, message.count("\n")) == (2, "", 1)
    assert cause in message
    assert files_in(out) == before


def test_a_bad_setting_is_refused_before_anything_is_read(cli):
    status, _, message = cli("mine", "absent.csv", "--support", "1.5")
    assert status == 2
    assert "support" in message


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        (["--version"], "numpy pyarrow"),
        (["detect", "drifting.csv"], "airflow distributed great_expectations pm4py"),
        (["audit", "drifting.csv", "--out", "out"], "airflow pandas pm4py"),
    ],
)
def test_a_command_loads_only_what_it_needs(logs, command, unwanted):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import drift_tasks.__main__"
    done = subprocess.run(
        [sys.executable, "-c", code, *command], cwd=logs, capture_output=True, text=True, check=True
    )
    modules = set(done.stdout.splitlines()[-1].split())
    assert "drift_tasks.cli" in modules
    assert not set(unwanted.split()) & modules


def test_a_command_still_gets_pandas_where_it_needs_it(logs, tmp_path):
    def command(*arguments):
        return subprocess.run([sys.executable, "-m", "drift_tasks", *arguments], cwd=logs).returncode

    assert command("suite", "drifting.csv", "--out", suite := tmp_path / "suite.json") == 0
    assert command("audit", "drifting.csv", "--suite", suite, "--out", tmp_path, "--fail-on-drift") == 1
    quality = pd.read_parquet(tmp_path / "quality")
    assert quality["success"].all() and quality["expectation"].str.contains("known activities").any()


def test_helpdesk_fills_every_table(cli, public_data, tmp_path):
    assert cli("audit", public_data / "real" / "Helpdesk.xes.gz", "--out", tmp_path)[0] == 0
    assert_tables_are_readable(tmp_path)
    assert pd.read_parquet(tmp_path / "runs").loc[0, ["n_cases", "n_events"]].tolist() == [4580, 21348]


def test_c2d2_finds_the_nine_drifts_of_cb5k(cli, public_data, tmp_path):
    source = public_data / "drift" / "maaradji" / "cb5k.csv.gz"
    assert cli("audit", source, "--out", tmp_path, "--method", "c2d2", "--window", "100")[0] == 0
    found = pd.read_parquet(tmp_path / "drifts")["start_position"]
    assert (found - list(range(500, 5000, 500))).abs().mean() <= 5


def test_printing_survives_an_ascii_locale(tmp_path):
    (tmp_path / "log.tab").write_text("café\n", "utf-8")
    command = [sys.executable, "-m", "drift_tasks", "mine", tmp_path / "log.tab"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert (done.returncode, b"Init(caf?)" in done.stdout) == (0, True)
