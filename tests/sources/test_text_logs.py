"""Raw logs, with nothing but their format or a pattern."""

import gzip
import json
import os
import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drift_tasks as dt
from drift_tasks.settings import ReadSettings
from drift_tasks.sources import open_source, textlines
from tests.sources.helpers import cases, read_events, refusal, starts, utc, write

AUTH = """\
Mar  5 09:14:02 web sshd[17]: Accepted password for ann from 10.0.0.7 port 5022 ssh2
Mar  5 09:14:02 web sshd[17]: pam_unix(sshd:session): session opened for user ann(uid=1000) by (uid=0)
Mar  5 09:15:00 web sudo:      ann : TTY=pts/0 ; PWD=/home/ann ; USER=root ; COMMAND=/usr/bin/apt update
Mar  5 09:16:00 web sshd[18]: Failed password for root from 2001:db8::7 port 40 ssh2
Mar  5 09:16:09 web sshd: message repeated 2 times: [ Failed password for root from 2001:db8::7 port 40 ssh2]
Mar  5 09:17:00 web sshd[19]: Invalid user x from 10.0.0.7 from 203.0.113.9 port 41
Mar  5 09:18:00 web kernel: the link is up
"""


def dated(folder, text, *written):
    path = write(folder, "auth.log.1", text)
    os.utime(path, (utc(*written).timestamp(),) * 2)
    return path


def test_syslog_has_sessions_and_templates(tmp_path):
    assert cases(dated(tmp_path, AUTH, 2024, 3, 6), format="syslog") == {
        "web|10.0.0.7@2024-03-05T09:14:02Z": ("sshd: Accepted password for <*> from <*> port <*>",),
        "web|ann@2024-03-05T09:14:02Z": (
            "sshd: pam_unix(sshd:session): session opened for user <*>(uid=<*>) by (uid=<*>)",
            "sudo: <*> : TTY=<*> ; PWD=<*> ; USER=root ; COMMAND=apt",
        ),
        "web|2001:db8::7@2024-03-05T09:16:00Z": ("sshd: Failed password for <*> from <*> port <*>",) * 3,
        "web|203.0.113.9@2024-03-05T09:17:00Z": ("sshd: Invalid user <*> from <*> port <*>",),
        "web|kernel@2024-03-05T09:18:00Z": ("kernel: the link is up",),
    }


def test_an_event_knows_its_line_and_actor(tmp_path):
    path = dated(tmp_path, AUTH, 2024, 3, 6)
    source = open_source(path, ReadSettings.parse(format="syslog", keep="program=sshd"))
    ((_, origins),) = source.pieces[0].read_with_origins()
    actor = {"host": "web", "address": "2001:db8::7", "user": "root", "program": "sshd"}
    assert origins(4) == (f"{path}, line 5", actor)


@pytest.mark.parametrize(
    "line",
    [
        "2024-03-05T10:14:02.000000+01:00 web cron[7]: job ran",
        "2024-03-05T09:14:02+0000 web cron: job ran",
        "<78>Mar 05 09:14:02 web cron[7]: job ran\r",
        "\x1b[32mMar  5 09:14:02\x1b[0m web\xa0cron[7]: job ran",
        "Mar  5 2024 09:14:02 web cron[7]: job ran",
        "<78>1 2024-03-05T09:14:02Z web cron 7 - - job ran",
        '<78>1 2024-03-05T09:14:02Z web cron - ID4 [a b="c]"][d] job ran',
        "-- Boot 5f2 --\n\n\0\0Mar  5 09:14:02 web cron[7]: job ran\n    and went on",
    ],
)
def test_forms_of_syslog(tmp_path, line):
    found = cases(dated(tmp_path, line, 2024, 3, 6), format="syslog")
    assert found == {"web|cron@2024-03-05T09:14:02Z": ("cron: job ran",)}


@pytest.mark.parametrize("kind", ["syslog", "access", "cloudtrail"])
def test_a_log_that_was_just_rotated_is_a_quiet_night(tmp_path, kind):
    options = {"format": kind, "as_of": "2024-03-05", "lookback": "1d"}
    rules = [dt.Rule("Absence", "reboot", n=1)]
    assert dt.screen(write(tmp_path, "new.log", ""), rules, tmp_path / "out", **options).n_events == 0


def test_bytes_that_are_no_text_stop_nothing(tmp_path):
    path = write(
        tmp_path, "auth.log", b"Mar  5 09:17:00 web sshd[19]: Invalid user \xff\xfe from 10.0.0.9 port 41\n"
    )
    assert dt.read_log(path, format="syslog").activities == ("sshd: Invalid user <*> from <*> port <*>",)


@pytest.mark.parametrize(
    ("days", "written", "years"),
    [
        (["Dec 31", "Jan  1"], (2024, 1, 1), [2023, 2024]),
        (["Dec 31", "Jan  1", "Dec 31", "Jan  2"], (2024, 6, 1), [2023, 2024, 2023, 2024]),
        (["Dec 30", "Dec 31"], (2024, 1, 1), [2023, 2023]),
        (["Jan  1"], (2023, 12, 31), [2024]),
        (["Dec 30", "Jan 20"], (2024, 1, 4), [2022, 2023]),
        (["Mar  1", "Nov  1", "Apr  1", "Feb  1"], (2024, 2, 1), [2022, 2022, 2023, 2024]),
        (["Feb 29", "Mar  1"], (2026, 5, 1), [2024, 2024]),
    ],
)
def test_missing_years_follow_the_order_of_lines(tmp_path, monkeypatch, days, written, years):
    monkeypatch.setattr(textlines, "_BLOCK_BYTES", 50)
    path = dated(
        tmp_path, "".join(f"{day} 00:00:01 web cron[{n}]: ran\n" for n, day in enumerate(days)), *written
    )
    assert [start.year for start in starts(path, format="syslog", case="pid", order="file")] == years


def test_an_access_log_has_routes_and_outcomes(tmp_path):
    requests = {
        '"GET /cart/17 HTTP/1.1" 200 5 "-" "a \\"b\\""': "GET 2xx: /cart/{id}",
        '"GET /cart/18/?a=1 HTTP/2.0" 304 -': "GET 2xx: /cart/{id}",
        '"GET /cart/9f1c-77ab HTTP/1.1" 403 5': "GET 403: /cart/{id}",
        '"POST /api/v2/cart/export HTTP/1.1" 302 5 "-" "-" 0.012': "POST 3xx: /api/v2/cart/export",
        '"GET /static/app.3fa.js HTTP/1.1" 200 5': "GET 2xx: /static/{file}.js",
        '"GET /.git/refs/heads HTTP/1.1" 404 5': "GET 404: /.git/…",
        '"\\x16\\x03\\x01" 400 0': "invalid 400: /",
    }
    text = "".join(f"10.0.0.7 - - [05/Mar/2024:10:14:02 +0100] {request}\n" for request in requests)
    found = cases(write(tmp_path, "access.txt", text), format="access")
    assert found == {"10.0.0.7@2024-03-05T09:14:02Z": tuple(requests.values())}


def test_a_scanner_cannot_pass_the_limit_of_activities(tmp_path):
    pages = ["".join(chr(103 + int(digit)) for digit in str(number)) for number in range(11_000)]
    lines = (f'10.0.0.7 - - [05/Mar/2024:10:14:02 +0100] "GET /{page} HTTP/1.1" 404 5\n' for page in pages)
    assert dt.read_log(write(tmp_path, "access.log", "".join(lines)), format="access").activities == (
        "GET 404: /<*>",
    )


def call(name, identity, **more):
    return {
        "eventTime": "2024-03-05T09:14:02Z",
        "eventSource": "s3",
        "eventName": name,
        "userIdentity": identity,
        **more,
    }


CALLS = [
    call("Get", {"arn": "ann"}),
    call("Get", {"arn": "ann"}, errorCode="AccessDenied"),
    call("Put", {"invokedBy": "backup"}),
    call("ConsoleLogin", {}, sourceIPAddress="10.0.0.7", responseElements={"ConsoleLogin": "Failure"}),
]


@pytest.mark.parametrize(
    "texts",
    [
        [json.dumps({"Records": [one]}) for one in CALLS] + ['{"Records": []}', '{"digestStartTime": 1}'],
        ['{"Records": []}', json.dumps({"Records": CALLS}, indent=2)],
        ["\n".join(map(json.dumps, CALLS))],
        [json.dumps({"Events": [{"CloudTrailEvent": json.dumps(one)} for one in CALLS]})],
    ],
)
def test_cloudtrail(tmp_path, texts):
    for number, text in enumerate(texts):
        write(tmp_path, f"{number}.json.gz", gzip.compress(text.encode()))
    assert cases(tmp_path, format="cloudtrail") == {
        "ann@2024-03-05T09:14:02Z": ("s3 Get", "s3 Get AccessDenied"),
        "backup@2024-03-05T09:14:02Z": ("s3 Put",),
        "10.0.0.7@2024-03-05T09:14:02Z": ("s3 ConsoleLogin Failure",),
    }


ZEEK = """\
#separator \\x09
#unset_field\t-
#fields\tts\tid.orig_h\tservice\tconn_state
#types\ttime\taddr\tstring\tstring
1709630042.5\t10.0.0.7\t"ssh\tSF
1709630043.0\t10.0.0.7\t-\tREJ
#close\t2024-03-05-10-00-00
"""


def test_zeek(tmp_path):
    options = {"format": "zeek", "case": "id.orig_h", "activity": "service,conn_state"}
    assert cases(write(tmp_path, "conn.log", ZEEK * 2), **options) == {
        "10.0.0.7": ('"ssh SF',) * 2 + ("REJ",) * 2
    }
    as_json = '{"ts": 1709630042.5, "id.orig_h": "h", "service": "dns", "conn_state": "S0"}'
    assert cases(write(tmp_path, "conn.log", as_json), **options) == {"h": ("dns S0",)}
    assert "line 8 (it does not fit" in refusal(
        write(tmp_path, "conn.log", ZEEK + "1709630044\t10\n"), **options
    )
    assert "different #fields" in refusal(write(tmp_path, "conn.log", ZEEK + "#fields\tts\n"), **options)


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?P<time>\S+ \S+) (INFO|WARN) \[(?P<case>\w+)\] (?P<message>.*)",
        r"(?P<time>\S+ \S+) .*?(?<=\[)(?P<case>\w+)\] (?P<message>.*)",
    ],
)
def test_a_pattern_names_the_columns(tmp_path, pattern):
    lines = [
        "2024-03-05 09:14:02,5 INFO [é] took 5 ms",
        "\tat Oven.bake",
        "?",
        "2024-03-05 09:15:00,0 WARN [é] took 7 s",
    ]
    path, options = write(tmp_path, "app.out", "\n".join(lines)), {"pattern": pattern, "message": "message"}
    assert "line 3 (it does not fit the `pattern`)" in refusal(path, **options)
    assert cases(path, **options, tolerance=0.3) == {"é": ("took <*>",) * 2}
    profile = read_events(path, **options, tolerance=0.3)[1]
    assert (profile.n_rows, profile.n_rejected, profile.n_left_out) == (4, 1, 1)


def test_the_wrong_format_quotes_the_first_line(tmp_path):
    assert "'Mar  5 09:14:02 web" in refusal(write(tmp_path, "auth.log", AUTH), format="access")


@given(
    st.lists(st.text("ab(é 1", max_size=6), max_size=5),
    st.sampled_from(
        [r"(?P<x>\w+)( (?P<y>\d))?", r"[(](a|b)(?P<x>.*)", r"\((?P<x>[^]()]+)$", r"(a)(?P<x>\1)"]
    ),
)
def test_extracting_agrees_with_re(texts, pattern):
    columns, fits = textlines.extracted(pa.array(texts, pa.string()), pattern)
    found = [re.search(pattern, text) for text in texts]
    assert fits.tolist() == list(map(bool, found))
    assert columns["x"].to_pylist() == [match["x"].strip() if match else "" for match in found]
