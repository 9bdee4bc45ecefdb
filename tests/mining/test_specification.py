import pickle
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.errors import InputError
from drift_tasks.log.eventlog import EventLog
from drift_tasks.mining import Rule, Specification, mine, satisfied
from drift_tasks.mining.decl import from_decl, to_decl
from drift_tasks.screening.verbs import baseline, check
from tests.mining import naive

PROBES = naive.all_traces("ABC", 4)
STANDARD = {
    "Init[A]": "A.*",
    "End[A]": ".*A",
    "Existence[A]": ".*A.*",
    "Existence2[A]": ".*A.*A.*",
    "Absence[A]": "[^A]*",
    "Absence2[A]": "[^A]*A?[^A]*",
    "Exactly2[A]": "[^A]*A[^A]*A[^A]*",
    "Choice[A, B]": ".*[AB].*",
    "Exclusive Choice[A, B]": "[^B]*A[^B]*|[^A]*B[^A]*",
    "Responded Existence[A, B]": "[^A]*|.*B.*",
    "Co-Existence[A, B]": "C*|.*A.*B.*|.*B.*A.*",
    "Response[A, B]": "[^A]*(A.*B)*[^A]*",
    "Precedence[A, B]": "C*(A.*)?",
    "Succession[A, B]": "C*(A.*B)?C*",
    "Alternate Response[A, B]": "([^A]|AC*B)*",
    "Alternate Precedence[A, B]": "([^B]|AC*B)*",
    "Alternate Succession[A, B]": "(C|AC*B)*",
    "Chain Response[A, B]": "([^A]|AB)*",
    "Chain Precedence[A, B]": "([^B]|AB)*",
    "Chain Succession[A, B]": "(C|AB)*",
    **dict.fromkeys(["Not Co-Existence[A, B]", "Not Responded Existence[A, B]"], "[^A]*|[^B]*"),
    **{f"Not {name}[A, B]": "[^A]*[^B]*" for name in ("Succession", "Response", "Precedence")},
    **{f"Not Chain {name}[A, B]": "(?!.*AB).*" for name in ("Succession", "Response", "Precedence")},
}
"""The constraints of standard Declare, as the traces over A, B and C that they accept."""


def accepted(rules):
    holds = satisfied(EventLog.from_traces(PROBES), rules).all(axis=0)
    return {trace for trace, ok in zip(PROBES, holds, strict=True) if ok}


@pytest.mark.parametrize(("constraint", "language"), STANDARD.items())
def test_a_decl_constraint_keeps_its_standard_meaning_both_ways(constraint, language):
    rules = from_decl(f"# a model\nactivity A\nbind A: grade\ngrade: 1, 2\n\n{constraint} | | |\n")
    assert accepted(rules) == {trace for trace in PROBES if re.fullmatch(language, trace)}
    exported = to_decl(rules)
    assert accepted(from_decl(exported)) == accepted(rules)
    assert "#" not in exported


@given(st.lists(st.sampled_from(naive.all_rules("ABC")), max_size=3))
def test_an_export_rejects_no_case_that_the_original_accepts(rules):
    exported = to_decl(Specification.of(rules))
    assert accepted(from_decl(exported)) >= accepted(rules)
    assert "#" in exported or accepted(from_decl(exported)) == accepted(rules)


def test_an_export_says_what_it_weakened(caplog):
    rules = [Rule("Surround", "A", "B"), Rule("End", "x]\nEnd[y"), Rule("Absence", "A", n=2)]
    assert to_decl(Specification.of(rules)).splitlines() == [
        "activity A",
        "activity B",
        "Chain Response[A, B] | | |",
        "Absence2[A] | |",
        "# Weakened or left out: 'Surround(A, B)'",
        "# Weakened or left out: 'End(x]\\nEnd[y)'",
    ]
    assert "2 of 3 rules" in caplog.text


def test_a_name_with_a_colon_is_used_but_not_declared():
    rules = [Rule("Response", "iam:CreateUser", "log in")]
    exported = to_decl(Specification.of(rules))
    assert exported == "activity log in\nResponse[iam:CreateUser, log in] | | |\n"
    assert from_decl(exported) == rules


def test_json_and_pickle_lose_nothing(tmp_path):
    log = EventLog.from_traces([['é "q"', "a,\nb", ""], ['é "q"', ""], ["", "z"]])
    parts = {"mined": mine(log, 0.1), "none": [], "screen": baseline(log), "own": naive.all_rules("AB")}
    per_stream = Specification.per_stream(parts)
    for rules in (*map(Specification.of, parts.values()), per_stream):
        rules.save(tmp_path / "new" / "rules.json")
        assert (
            Specification.load(tmp_path / "new" / "rules.json") == rules == pickle.loads(pickle.dumps(rules))
        )
    assert all(per_stream.for_stream(name) == rules for name, rules in parts.items())
    assert per_stream.to_arrow()["stream"].to_pylist() == [name for name in parts for _ in parts[name]]


def test_all_that_a_new_stream_does_is_unknown():
    log = EventLog.from_traces(["AB"])
    for rules in (baseline(log), mine(log, 1)):
        found = check(log, Specification.per_stream({"old": rules}).for_stream("new"))
        assert found["description"].to_pylist() == ["The specification has no rules for this stream."]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("r.txt", "", "End its name with .json or .decl"),
        ("r.json", "{", "line 1"),
        ("r.json", "[]", "no list"),
        ("r.json", '{"version": 2, "rules": []}', "newer"),
        ("r.json", '{"rules": [{"template": "Init"}]}', "Rule 1 is malformed"),
        ("r.json", '{"rules": [{"template": "Init", "a": "x", "support": "high"}]}', "Rule 1 is malformed"),
        ("r.json", '{"rules": ["Init(x)"]}', "Rule 1 is malformed"),
        ("r.json", '{"rules": [{"template": "Start", "a": "x"}]}', "Rule 1: There is no template 'Start'"),
        ("r.decl", "activity a\nResponse[a, b] |A.grade > 2 | |", "Line 2: conditions"),
        ("r.decl", "Sooner[a, b] | | |", "no template 'Sooner'"),
        ("r.decl", "Response[a] | |", "takes a and b"),
        ("r.decl", "Response(a, b)", "no declaration or constraint"),
        ("r.decl", "Response[a, b |A.org:group is x | |", "no declaration or constraint"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        Specification.load(tmp_path / name)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.json"):
        Specification.load(tmp_path / "absent.json")


@pytest.mark.parametrize(
    "arguments",
    [
        ("Response", "a"),
        ("Init", "a", "b"),
        ("Exists", "a"),
        ("Exists", "a", None, 0),
        ("Init", 5),
        ("Absence", "a", None, 1.5),
        ("OnlyKnown", "a"),
    ],
)
def test_a_rule_that_means_nothing_is_refused(arguments):
    with pytest.raises(InputError):
        Rule(*arguments)


def test_rules_read_as_sentences_and_names_stay_text():
    rules = Specification.of(
        [Rule("Absence", "<b>{a}", n=1), Rule("Exists", "pay", n=3), Rule("MaxExcess", "open", "close", 1)]
    )
    assert str(rules).splitlines() == [
        "Absence(<b>{a}, 1): “<b>{a}” never occurs.",
        "Exists(pay, 3): “pay” occurs at least 3 times.",
        "MaxExcess(open, close, 1): “open” occurs at most once more than “close”.",
    ]
    assert "<b>" not in rules._repr_html_()
    assert rules[-1:].to_arrow().to_pylist() == [
        {"template": "MaxExcess", "a": "open", "b": "close", "n": 1}
        | dict.fromkeys(["support", "restrictive_support", "confidence"])
    ]
