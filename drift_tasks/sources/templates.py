"""Templates: shapes of messages, with a mask also where a word proves to take many values.

A template is text. Of those that fit a shape, the earliest names it, and new ones are only ever appended.
So a message keeps its activity from night to night.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from operator import add, itemgetter
from typing import Any, NamedTuple

from drift_tasks.sources.shapes import MARK, MASK, PUNCTUATION, with_joined_marks

AFTER_ACTIVITY = "\t"
"""Parts the values of the `activity` columns, which are never masked, from the shape."""

# How many different values make a place variable: plain words, words that may say what happened, URL parts.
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

type Words = tuple[str, ...]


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
        text = "".join(map(add, words, (*self.separators, ""), strict=True))
        return self.activity + text.replace(MARK, MASK)

    def before(self, position: int) -> str:
        return self.separators[position - 1] if position else ""


def name_shapes(shapes: Iterable[str], known: Sequence[str] = ()) -> Naming:
    """Each shape's activity. It depends on which shapes there are, and not on their order or counts.

    >>> logins = [f"Failed password for {user}" for user in ("ann", "bob", "eve", "root")]
    >>> name_shapes([*logins, "Accepted password for ann"]).templates
    ('Accepted password for ann', 'Failed password for <*>')
    """
    frames, known_in = _by_frame(shapes), _by_frame(known)
    activities: dict[str, str] = {}
    templates = list(known)
    for frame, own in sorted(frames.items()):
        texts = known_in.get(frame, {})
        found = _first_fits(frame, own, list(texts)) if texts else {}
        fits = _fitted(frame, own.keys() - found.keys())
        added = sorted(set(fits.values()), key=_specific_first)
        new_texts = {words: own.get(words) or frame.spelled(words) for words in added}
        templates += new_texts.values()
        found, texts = found | fits, texts | new_texts
        names = {words: own.get(words) or _with_joined_masks(texts[words]) for words in set(found.values())}
        for words, template in found.items():
            activities[own[words]] = names[template].replace(AFTER_ACTIVITY, ": ")
    return Naming(activities, tuple(templates))


def _fitted(frame: _Frame, shapes: set[Words]) -> dict[Words, Words]:
    """Each shape's template, chosen as it will be on later nights."""
    general = _generalised(frame, shapes) if len(shapes) > 1 else shapes
    if general == shapes:
        return {words: words for words in shapes}
    return _first_fits(frame, shapes, sorted(general, key=_specific_first))


def _specific_first(words: Words) -> tuple[int, Words]:
    return words.count(MARK), words


def _by_frame(texts: Iterable[str]) -> dict[_Frame, dict[Words, str]]:
    frames: dict[_Frame, dict[Words, str]] = defaultdict(dict)
    for text in texts:
        activity, tab, rest = text.rpartition(AFTER_ACTIVITY)
        parts = _SEPARATOR.split(rest.replace(MASK, MARK))
        frames[_Frame(activity + tab, tuple(parts[1::2]))][tuple(parts[::2])] = text
    return frames


def _with_joined_masks(text: str) -> str:
    return with_joined_marks(text.replace(MASK, MARK)).replace(MARK, MASK)


def _first_fits(frame: _Frame, shapes: Collection[Words], templates: Sequence[Words]) -> dict[Words, Words]:
    """Walks a tree of the templates' words, whose leaves are their ranks."""
    tree: dict[str, Any] = {}
    positions = _varying([*shapes, *templates]) or [0]
    for rank, template in enumerate(templates):
        node = tree
        for position in positions[:-1]:
            node = node.setdefault(template[position], {})
        node.setdefault(template[positions[-1]], rank)
    is_route, found = "/" in "".join(frame.separators), {}
    for words in shapes:
        nodes: list[Any] = [tree]
        for position in positions:
            word, reached = words[position], []
            for node in nodes:
                if word in node:
                    reached.append(node[word])
                if MARK in node and word != MARK and _may_be_value(frame, words, position):
                    reached.append(node[MARK])
            nodes = reached
        for rank in sorted(nodes):
            # A template of nothing but masks would swallow every message of its length.
            if is_route or _n_fixed(templates[rank]) or templates[rank] == words:
                found[words] = templates[rank]
                break
    return found


def _generalised(frame: _Frame, shapes: set[Words]) -> set[Words]:
    """Masks where shapes that are otherwise equal show many words, until nothing changes."""
    varying = _varying(shapes)
    # Values after `=` or in quotes often change together, so none of them counts as a difference.
    assigned = [at for at in varying if frame.before(at).endswith(("=", '"', "'"))]
    while True:
        before, shapes = shapes, set(shapes)
        for position in varying:
            ignored = assigned if position in assigned else [position]
            others = [at for at in varying if at not in ignored]
            # A frame's shapes are equally long, so `len` puts them all into one group.
            groups, key = defaultdict(list), itemgetter(*others) if others else len
            for words in shapes:
                groups[key(words)].append(words)
            for group in (group for group in groups.values() if len(group) > 1):
                alike = [
                    words
                    for words in group
                    if words[position] == MARK or _may_be_value(frame, words, position)
                ]
                values = {words[position] for words in alike}
                if len(values) > 1 and _are_many(values, _with_marks(alike[0], ignored), frame, position):
                    shapes.difference_update(alike)
                    shapes.update(_with_marks(words, [position]) for words in alike)
        if shapes == before or len(shapes) == 1:
            return shapes


def _are_many(values: Collection[str], rest: Words, frame: _Frame, position: int) -> bool:
    if "/" in frame.before(position):
        return len(values) >= _MANY_PAGES
    n_fixed = _n_fixed(rest)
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
    if not word or _is_outcome(word):
        return False
    return not (before.strip() in ("=", ":") and _KEY_OF_OUTCOME.fullmatch(words[position - 1]))


@lru_cache(maxsize=1 << 14)
def _is_outcome(word: str) -> bool:
    """Such words tell messages apart, however many of them there are."""
    return bool(_OUTCOME.fullmatch(word))


def _varying(shapes: Iterable[Words]) -> list[int]:
    return [at for at, column in enumerate(zip(*shapes, strict=True)) if len(set(column)) > 1]


def _n_fixed(words: Words) -> int:
    return len(words) - words.count("") - words.count(MARK)


def _with_marks(words: Words, positions: Iterable[int]) -> Words:
    masked = list(words)
    for position in positions:
        masked[position] = MARK
    return tuple(masked)
