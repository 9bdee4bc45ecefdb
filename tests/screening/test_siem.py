import json

import pytest

from drift_tasks.cli import main

HEADER = "user,host,activity,timestamp"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


def sessions(day, odd=()):
    lines = []
    for i in range(200):
        trace = dict(odd).get(i, ["login", "read", "read", "logout"])
        lines += [
            f"u{i % 7},h|1,{a},2025-01-{day:02} {i // 10:02}:{i % 10 * 6:02}:{j // 2:02}"
            for j, a in enumerate(trace)
        ]
    return lines


@pytest.mark.parametrize("out", ["", "--out out"])
def test_a_line_has_the_score_the_actor_the_reasons_and_the_row(cli, tmp_path, out):
    odd = {20: ["login", "sudo", "read", "logout"], 90: ["login", "read", "read", "scp", "rm", "logout"]}
    tonight = [HEADER, *sessions(2, odd)]
    (tmp_path / "clean.csv").write_text("\n".join([HEADER, *sessions(1)]))
    (tmp_path / "night.csv").write_text("\n".join(tonight))
    keys = "--session-keys user,host --session-gap 10m"
    assert "Learned from 199 cases" in cli(f"baseline clean.csv {keys} --out b.json")
    shown = cli(f"check night.csv {keys} --spec b.json --siem q.jsonl {out}")
    assert shown.index("“scp” is not a known") < shown.index("“sudo” is not a known")

    worst, other = map(json.loads, (tmp_path / "q.jsonl").read_text().splitlines())
    assert worst["score"] > other["score"]
    assert worst["actor"] == {"user": "u6", "host": "h|1"}
    assert worst["reasons"][:2] == ["“scp” is not a known activity.", "“rm” is not a known activity."]
    for line, activity in ((worst, "scp"), (other, "sudo")):
        assert "night.csv" in line["place"]
        assert f",{activity}," in tonight[int(line["place"].split()[-1]) - 1]

    masked = cli(f"check night.csv {keys} --spec b.json --siem - --mask-case-ids {out}")
    assert len(list(map(json.loads, masked.splitlines()))) == 2 and "u6" not in masked
    assert "u6" not in cli(f"check night.csv {keys} --spec b.json --json --mask-case-ids")
    cli("amend b.json --accept sudo scp rm")
    assert "is not a known" not in cli(f"check night.csv {keys} --spec b.json --siem -")


def test_without_times_the_row_is_found_by_counting(cli, tmp_path):
    (tmp_path / "e.csv").write_text(
        "case,activity,site\n1,pay,x\n1,pay,y\n2,pay,x\n2,ship,y\n1,pay,x\n1,pay,x\n"
    )
    (tmp_path / "r.decl").write_text("Absence2[pay]")
    (line,) = map(json.loads, cli("check e.csv --spec r.decl --by site --siem -").splitlines())
    assert (line["stream"], line["actor"], line["place"].split()[-1]) == ("x", {"case": "1"}, "6")


def test_learning_again_keeps_the_amendments(cli, tmp_path):
    (tmp_path / "e.tab").write_text("a\tb\n" * 200 + "a\tx\n" * 50)
    cli("baseline e.tab --out b.json")
    cli("amend b.json --confirm-bad " + " ".join(map(str, range(200, 251))))
    assert "Learned from 250" not in cli("baseline e.tab --out b.json")
    assert len(cli("check e.tab --spec b.json --siem -").splitlines()) == 50
