"""Activities' names cut to fit their boxes, without losing what tells them apart."""

import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Sequence

_LINE = 22
_LETTER_WIDTH = 6.7
_WORD = re.compile(r"(?:[A-Z]?[a-z][a-z']{0,9}|\d{1,10}|[^\W_a-z\d]{1,10}(?![a-z])|.)[\W_]{0,2}", re.DOTALL)
"""Also a part of a path, of camel case or of a very long word, with the marks after it."""
_MAX_WORDS = 200


def box_labels(names: Sequence[str]) -> list[list[str]]:
    """Two lines at most for each name. The words that the most names share give way first.

    >>> box_labels([f"Send the yearly statement by {way} to the customer at home" for way in ("post", "fax")])
    [['Send the yearly … post', '… at home'], ['Send the yearly … fax', '… at home']]
    """
    words = [_WORD.findall(name) for name in names]
    users = Counter(word for own in words for word in set(map(str.strip, own)))
    labels = [_shortened(own, users) for own in words]
    twins, seen = Counter(map(tuple, labels)), Counter[tuple[str, ...]]()
    for label in labels:
        if twins[key := tuple(label)] > 1:
            seen[key] += 1
            label[-1] += f" ({seen[key]})"
    return labels


def _shortened(words: list[str], users: Counter[str]) -> list[str]:
    middle = len(words) / 2
    kept = sorted(range(len(words)), key=lambda i: (users[words[i].strip()], -abs(i - middle)))[:_MAX_WORDS]
    while True:
        shown = sorted(kept)
        gaps = [index - before > 1 for before, index in zip([-1, *shown], [*shown, len(words)], strict=True)]
        text = "".join(
            "… " * gap + word for gap, word in zip(gaps, [*(words[i] for i in shown), ""], strict=True)
        )
        if len(lines := textwrap.wrap(text, _LINE)) <= 2:
            return lines or [text]
        kept.pop()


def text_width(text: str) -> float:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    broad = 0.25 * sum(map(str.isupper, text)) + 0.5 * sum(map(text.count, "MWmw@…"))
    return _LETTER_WIDTH * (len(text) + 0.8 * wide + broad)
