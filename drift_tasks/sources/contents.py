"""What a column seems to hold, judged from its first values."""

from collections.abc import Sequence

import pyarrow as pa

from drift_tasks.sources.rows import Rows
from drift_tasks.sources.vectors import as_text, decoded, filled, from_mask, matches

NO_VALUE = r"^(\\N|#N/A|#(DIV/0|NULL|NUM|REF|VALUE)!|#NAME\?)$"
"""What databases and spreadsheets write into a cell that has no value."""
PLACEHOLDER = rf"{NO_VALUE}|(?i)^(n/?a|na[nt]|null|none|-+|\?|-?inf(inity)?)$"
EPOCH_NUMBER = r"^1\d{9}(\d{3})*(\.\d+)?$"
_TIME_IN_VALUE = "|".join(
    [
        r"^\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}($|[^.\d])",  # A date, but no IP address.
        r"(^|[ T])\d\d?:\d\d(:\d\d)?($|[^:])",  # A time of day, but no MAC address.
        EPOCH_NUMBER,
    ]
)


def present(values: pa.Array) -> pa.Array:
    """As text, without blanks and what programs write for them."""
    if _is_binary(values):
        return pa.nulls(0, pa.string())
    texts = filled(values)
    return texts.filter(from_mask(~matches(texts, PLACEHOLDER)))


def mostly(values: pa.Array, pattern: str, share: float = 0.5) -> bool:
    texts = present(values)
    return bool(matches(texts, pattern).sum() > share * len(texts))


def holds_times(values: pa.Array) -> bool:
    return bool(pa.types.is_temporal(decoded(values).type)) or mostly(values, _TIME_IN_VALUE)


def n_combinations(sample: Rows, names: Sequence[str]) -> int:
    return len(set(zip(*(as_text(sample.columns[name]).to_pylist() for name in names), strict=True)))


def belongs_to_case(sample: Rows, name: str, keys: Sequence[str]) -> bool:
    """Whether cases with several events show one value each, blanks aside."""
    cases = zip(*(as_text(sample.columns[key]).to_pylist() for key in keys), strict=True)
    pairs = [pair for pair in zip(cases, as_text(sample.columns[name]).to_pylist(), strict=True) if pair[1]]
    return len(set(pairs)) == len(dict(pairs)) < len(pairs)


def are_relabelled(one: pa.Array, other: pa.Array) -> bool:
    """Whether two columns group the rows alike."""
    return bool(as_text(one).dictionary_encode().indices.equals(as_text(other).dictionary_encode().indices))


def _is_binary(values: pa.Array) -> bool:
    kind = decoded(values).type
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind))
