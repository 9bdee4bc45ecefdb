"""Templates: shapes of messages, with a mask also where a word proves to take many values.

A template is text. Of those that fit a shape, the earliest names it, and new ones are only ever appended.
So a message keeps its activity from night to night.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from drift_tasks.sources.shapes import MARK, MASK, PUNCTUATION, with_joined_marks

AFTER_ACTIVITY = "\t"
"""Parts the values of the `activity` columns, which are never masked, from the shape."""

_MANY_WORDS = 4
_MANY_TERMS = 10
_MANY_PAGES = 30
_SEPARATOR = re.compile(rf"([ /{re.escape(PUNCTUATION)}]+)")
_OUTCOME = re.compile(
    r"(?i)([a-z]{3,}(ed|ing)|(un)?success\w*|fail\w*|error|ok|in?valid|valid|illegal|true|false|yes|no|not|on|off"
    r"|up|down|start|stop|open|close|allow|deny|accept|reject|drop|block|log(in|on|out|off)|timeout|done|lost"
    r"|password|publickey)[.!]*"
)
_KEY_OF_OUTCOME = re.compile(r"(?i)status|state|result|res|outcome|action|command|method")

Words = tuple[str, ...]


class Naming(NamedTuple):
    activities: dict[str, str]
    """By shape."""
    templates: tuple[str, ...]
    """The known ones, then those that these shapes added."""


class _Frame(NamedTuple):
    """What a template shares with all its shapes: everything but the words."""

    activity: str
    separators: Words

    def spelled(self, words: Words) -> str:
        text = "".join(word + after for word, after in zip(words, (*self.separators, ""), strict=True))
        return self.activity + text

    def before(self, position: int) -> str:
        return self.separators[position - 1] if position else ""


def name_shapes(shapes: Iterable[str], known: Sequence[str] = ()) -> Naming:
    """Each shape's activity. It depends on which shapes there are, and not on their order or counts.

    >>> logins = [f"Failed password for {user}" for user in ("ann", "bob", "eve", "root")]
    >>> name_shapes([*logins, "Accepted password for ann"]).templates
    ('Accepted password for ann', 'Failed password for <*>')
    """
    frames: defaultdict[_Frame, dict[Words, str]] = defaultdict(dict)
    for shape in shapes:
        frame, words = _split(shape)
        frames[frame][words] = shape
    known_in: defaultdict[_Frame, list[Words]] = defaultdict(list)
    for frame, words in map(_split, known):
        known_in[frame].append(words)
    activities: dict[str, str] = {}
    added = []
    for frame, own in frames.items():
        found = _first_fits(frame, own, known_in.get(frame, ()))
        if unknown := own.keys() - found.keys():
            fitted = sorted(_generalised(frame, unknown), key=lambda words: (words.count(MARK), words))
            found |= (fits := _first_fits(frame, unknown, fitted))
            added += [(words.count(MARK), words, frame) for words in set(fits.values())]
        names = {words: _name(frame, words) for words in set(found.values())}
        activities |= {own[words]: names[template] for words, template in found.items()}
    return Naming(
        activities, (*known, *(frame.spelled(words).replace(MARK, MASK) for _, words, frame in sorted(added)))
    )


def _split(shape: str) -> tuple[_Frame, Words]:
    activity, tab, text = shape.rpartition(AFTER_ACTIVITY)
    parts = _SEPARATOR.split(text.replace(MASK, MARK))
    return _Frame(activity + tab, tuple(parts[1::2])), tuple(parts[::2])


def _name(frame: _Frame, words: Words) -> str:
    return with_joined_marks(frame.spelled(words)).replace(MARK, MASK).replace(AFTER_ACTIVITY, ": ")


def _first_fits(frame: _Frame, shapes: Iterable[Words], templates: Sequence[Words]) -> dict[Words, Words]:
    ranks = {template: rank for rank, template in reversed(list(enumerate(templates)))}
    maskings = {tuple(at for at, word in enumerate(template) if word == MARK) for template in templates}
    found = {}
    for words in shapes:
        masked = (
            _with_marks(words, positions)
            for positions in maskings
            if all(words[at] == MARK or _may_be_value(frame, words, at) for at in positions)
        )
        if fits := [template for template in masked if template in ranks]:
            found[words] = min(fits, key=ranks.__getitem__)
    return found


def _generalised(frame: _Frame, shapes: set[Words]) -> set[Words]:
    """Masks where shapes that are otherwise equal show many words, until nothing changes."""
    if len(shapes) == 1:
        return shapes
    varying = [at for at, column in enumerate(zip(*shapes, strict=True)) if len(set(column)) > 1]
    # Values after `=` or in quotes often change together, so none of them counts as a difference.
    assigned = [at for at in varying if frame.before(at).endswith(("=", '"', "'"))]
    while True:
        before = shapes
        for position in varying:
            ignored = assigned if position in assigned else [position]
            groups = defaultdict(list)
            for words in shapes:
                if words[position] == MARK or _may_be_value(frame, words, position):
                    groups[_with_marks(words, ignored)].append(words)
            merged = {
                words
                for rest, group in groups.items()
                if len(group) > 1 and _are_many({words[position] for words in group}, rest, frame, position)
                for words in group
            }
            shapes = (shapes - merged) | {_with_marks(words, [position]) for words in merged}
        if shapes == before:
            return shapes


def _are_many(values: Collection[str], rest: Words, frame: _Frame, position: int) -> bool:
    if "/" in frame.before(position):
        return len(values) >= _MANY_PAGES
    n_fixed = sum(word not in ("", MARK) for word in rest)
    if MARK in values or not n_fixed:
        return n_fixed > 0
    # A message's first word, and words such as RUNNING or onCreate, tend to say what happened.
    are_terms = (
        position == 0 or n_fixed < 2 or 2 * sum(not word[1:].islower() for word in values) > len(values)
    )
    return len(values) >= (_MANY_TERMS if are_terms else _MANY_WORDS)


def _may_be_value(frame: _Frame, words: Words, position: int) -> bool:
    word, before = words[position], frame.before(position)
    if "/" in before:
        return bool(word)
    if not word or _is_outcome(word) or not any(other not in ("", MARK, word) for other in words):
        return False
    return not (before.strip() in ("=", ":") and _KEY_OF_OUTCOME.fullmatch(words[position - 1]))


@lru_cache(maxsize=1 << 14)
def _is_outcome(word: str) -> bool:
    """Such words tell messages apart, however many of them there are."""
    return bool(_OUTCOME.fullmatch(word))


def _with_marks(words: Words, positions: Iterable[int]) -> Words:
    masked = list(words)
    for position in positions:
        masked[position] = MARK
    return tuple(masked)
