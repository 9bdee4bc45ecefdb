"""Table 1 and Bolt2's selection, read literally over strings in which each letter is an event."""

from fractions import Fraction
from itertools import combinations, permutations, product

from hypothesis import strategies as st

from drift_tasks.log.eventlog import Span
from drift_tasks.mining import Rule
from drift_tasks.mining.rules import TEMPLATES

logs = st.sampled_from(["AB", "ABC", "DCBAE"]).flatmap(
    lambda letters: st.lists(
        st.lists(st.sampled_from([*letters, "AB", "BAB"]), max_size=5).map("".join), min_size=1, max_size=8
    )
)


def all_traces(letters, longest):
    return ["".join(t) for length in range(longest + 1) for t in product(letters, repeat=length)]


def all_rules(letters):
    values = {"n": [1, 2, 3], "known": [("B",), ("A", "B")]}
    rules = []
    for name, template in TEMPLATES.items():
        arity = len({"a", "b"} & set(template.arguments))
        extras = [{key: v} for key in values if key in template.arguments for v in values[key]] or [{}]
        for activities, extra in product(permutations(letters, arity), extras):
            rules.append(Rule(name, *(activities or [""]), **extra))
    return [*rules, Rule("MaxExcess", "A", "B", 0)]


def parts(rule):
    a, b = rule.a, rule.b
    simple = {
        "ExclChoice": [("Choice", a, b), ("NotCoExistence", a, b)],
        "CoExistence": [("RespExistence", a, b), ("RespExistence", b, a)],
        "Succession": [("Precedence", a, b), ("Response", a, b)],
        "ChainSuccession": [("ChainPrecedence", b, a), ("ChainResponse", a, b)],
        "Surround": [("ChainPrecedence", a, b), ("ChainResponse", a, b)],
    }
    return [Rule(*part) for part in simple[rule.template]] if rule.template in simple else [rule]


def offending(rule, t):
    """Every offending index of a simple rule. A rule that misses something blames the last one."""
    a, b, n = rule.a, rule.b, rule.n
    missing = {
        "Init": lambda: t == "",
        "End": lambda: not t.endswith(a),
        "Exists": lambda: t.count(a) < n,
        "Choice": lambda: a not in t and b not in t,
    }
    wrong = {
        "Init": lambda x, before, after: before == "" and x != a,
        "NotInit": lambda x, before, after: before == "" and x == a,
        "Absence": lambda x, before, after: x == a and before.count(a) + 1 >= n,
        "OnlyKnown": lambda x, before, after: x not in rule.known,
        "MaxExcess": lambda x, before, after: x == a and before.count(a) + 1 > t.count(b) + n,
        "NotCoExistence": lambda x, before, after: a in before + x and b in before + x,
        "RespExistence": lambda x, before, after: x == a and b not in t,
        "Precedence": lambda x, before, after: x == b and a not in before,
        "Response": lambda x, before, after: x == a and b not in after,
        "ChainPrecedence": lambda x, before, after: x == a and before != "" and not before.endswith(b),
        "ChainResponse": lambda x, before, after: x == a and not after.startswith(b),
        "AltResponse": lambda x, before, after: x == a and b not in after.split(a)[0],
        "AltPrecedence": lambda x, before, after: x == b and a not in before.split(b)[-1],
        "NotSuccession": lambda x, before, after: x == b and a in before,
        "NotChainSuccession": lambda x, before, after: x == b and before.endswith(a),
    }
    assert rule.template in missing | wrong
    is_wrong = wrong.get(rule.template, lambda *_: False)
    indices = [i for i, x in enumerate(t) if is_wrong(x, t[:i], t[i + 1 :])]
    return indices + [len(t) - 1] * missing.get(rule.template, bool)()


def first_offence(rule, trace):
    return min((i for part in parts(rule) for i in offending(part, trace)), default=None)


def holds(rule, trace):
    return first_offence(rule, trace) is None


def activates(rule, t):
    if rule.template in ("Choice", "ExclChoice", "CoExistence", "Succession", "NotCoExistence"):
        return rule.a in t or rule.b in t
    if rule.template == "ChainSuccession":
        return rule.a in t or rule.b in t[1:]
    return rule.a in (t[1:] if rule.template == "ChainPrecedence" else t)


def support(rule, log):
    return Fraction(sum(holds(rule, t) for t in log), len(log))


def metrics(rule, log):
    fulfilled = sum(activates(rule, t) and holds(rule, t) for t in log)
    concerned = sum(activates(rule, t) or not holds(rule, t) for t in log)
    return float(support(rule, log)), fulfilled / len(log), fulfilled / max(concerned, 1)


def bolt2(log, theta):
    def share(*activities):
        return Fraction(sum(all(x in t for x in activities) for t in log), len(log))

    frequent = [a for a in dict.fromkeys("".join(log)) if share(a) >= theta]
    found, choices = set(), {}
    for a in (a for a in frequent if share(a) == 1):
        counts = [t.count(a) for t in log]
        found |= {Rule("Exists", a, n=min(counts)), Rule("Absence", a, n=max(counts) + 1)}
        found |= {rule for rule in (Rule("Init", a), Rule("End", a)) if support(rule, log) == 1}
    for earlier, later in combinations(frequent, 2):
        choice = Rule("Choice" if share(earlier, later) else "ExclChoice", earlier, later)
        a, b = sorted((earlier, later), key=share)
        bar, tie = support(Rule("RespExistence", a, b), log), share(a) == share(b)
        if share(a, b) < theta:
            if share(b) < 1:
                choices.setdefault(earlier, []).append(choice)
        elif refined := _refine(log, [(a, b), (b, a)][: 1 + (tie or any(t[:1] == b for t in log))], bar):
            found |= refined
        elif support(choice, log) > bar:
            choices.setdefault(earlier, []).append(choice)
        else:
            found.add(Rule("CoExistence" if tie else "RespExistence", a, b))
    for group in choices.values():
        found |= {rule for rule in group if support(rule, log) == 1} or set(group)
    return found


def _refine(log, directions, bar):
    def passes(rule, *others):
        least = max([bar, *(support(other, log) for other in others)])
        return support(rule, log) >= least and metrics(rule, log)[1] > 0

    kept = set()
    for x, y in directions:
        response, chain = Rule("Response", x, y), Rule("ChainResponse", x, y)
        candidates = [chain if passes(chain, response) else response, Rule("Precedence", y, x)]
        kept |= set(filter(passes, [*candidates, Rule("ChainPrecedence", x, y)]))
    wholes = [Rule(t, *xy) for t in ("Surround", "ChainSuccession", "Succession") for xy in directions]
    wholes = [whole for whole in wholes if set(parts(whole)) <= kept and passes(whole, *parts(whole))]
    return kept.difference(*map(parts, wholes)) | set(wholes)


def bare(rule):
    return Rule(rule.template, rule.a, rule.b, rule.n, known=rule.known)


class Partitioned:
    """A stream that is only ever seen in pieces."""

    def __init__(self, log, size):
        self.activities, self.slice, self.map = log.activities, log.slice, log.map
        self.n_cases, self.size = len(log), size

    def __len__(self):
        return self.n_cases

    def split(self, span):
        return [Span(i, min(i + self.size, span.end)) for i in range(span.start, span.end, self.size)]
