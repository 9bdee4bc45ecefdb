"""From a raw auth.log to a ranked queue, as the manual goes."""

import json
import random
from datetime import UTC, datetime, timedelta

import drift_tasks as dt
from drift_tasks.cli import main

USERS = ["ann", "bob", "cy", "dee", "eve", "flo"]


def ordinary(first_day, days):
    generator = random.Random(first_day)
    for i in range(300 * days):
        start, user = first_day * 86_400 + i * 288, generator.choice(USERS)
        source = f"from 10.{first_day}.{i // 200}.{i % 200} port {generator.randrange(1024, 65_000)} ssh2"
        if generator.random() < 0.2:
            yield start, f"sshd[{i}]: Failed password for {user} {source}"
        yield start + 5, f"sshd[{i}]: Accepted password for {user} {source}"


def write(file, lines):
    start = datetime(2025, 3, 1, tzinfo=UTC)
    texts = [f"{start + timedelta(seconds=t):%b %e %H:%M:%S} web1 {text}" for t, text in sorted(lines)]
    file.write_text("\n".join(texts) + "\n")
    return texts


def test_a_guessed_password_leads_the_queue_and_a_spray_is_a_burst(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "auth.log.1", ordinary(0, 7))
    noon = 7.5 * 86_400
    guess = [(noon + i, "sshd[9]: Failed password for root from 203.0.113.9 port 4 ssh2") for i in range(30)]
    guess += [(noon + 31, "sshd[9]: Accepted password for root from 203.0.113.9 port 4 ssh2")]
    spray = [
        (
            noon + 7200 + i / 10,
            f"sshd[8]: Failed password for cy from 10.99.{i // 99}.{i % 99} port 4 ssh2",
        )
        for i in range(500)
    ]
    texts = write(tmp_path / "auth.log", [*ordinary(7, 1), *guess, *spray])

    assert main(["baseline", "auth.log.1", "--format", "syslog", "--out", "baseline.json"]) == 0
    assert (
        main(["check", "auth.log", "--format", "syslog", "--spec", "baseline.json", "--siem", "queue.jsonl"])
        == 0
    )
    first = json.loads((tmp_path / "queue.jsonl").read_text().splitlines()[0])
    assert "203.0.113.9" in first["actor"].values() and "occurs 30 times" in first["reasons"][0]
    assert "Failed password for root" in texts[int(first["place"].split()[-1]) - 1]
    assert "occurred 501 times in a minute" in capsys.readouterr().out

    scores = dt.score(dt.read_log("auth.log", format="syslog"), dt.Specification.load("baseline.json"))
    assert scores.sort_by([("score", "descending")])["case_id"][0].as_py() == first["case_id"]
