"""Names the messages of a log in memory by templates, perhaps those of another night."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from drift_tasks.log.eventlog import Attribute, EventLog, Ragged
from drift_tasks.sources.limits import require_few_activities
from drift_tasks.sources.shapes import MASK
from drift_tasks.sources.templates import AFTER_ACTIVITY, name_shapes
from drift_tasks.sources.vectors import recoded


def with_shapes(log: EventLog) -> EventLog:
    """Of a log whose activities are still shapes."""
    return replace(log, shapes=Attribute(log.variants.take(log.case_variants), log.activities))


def with_templates(log: EventLog, known: Sequence[str]) -> EventLog:
    """The log as if it had been read with these templates known. Any other log stays as it is."""
    if log.shapes is None or log.shapes.names is None or not known or tuple(known) == log.templates:
        return log
    shapes, events = log.shapes.names, log.shapes.values
    used = np.flatnonzero(np.bincount(events.values)).tolist()
    names, templates = name_shapes([shapes[code] for code in used], known)
    activities = tuple(sorted(set(names.values())))
    require_few_activities(len(activities), "The log")
    code_of = {name: code for code, name in enumerate(activities)}
    codes = np.zeros(len(shapes), np.int32)
    codes[used] = [code_of[names[shapes[code]]] for code in used]
    variants, case_variants = Ragged(codes[events.values], events.offsets).factorize()
    return replace(
        log, activities=activities, variants=variants, case_variants=case_variants, templates=templates
    )


def named_like(shapes: pa.DictionaryArray, activities: Sequence[str]) -> pa.DictionaryArray:
    """Without the templates at hand: for each shape, the most specific of these activities that spells it."""
    by_length = sorted(activities, key=lambda name: -len(name.replace(MASK, "")))
    globs = (re.sub(r"([\[?])", r"[\1]", name).replace(MASK, "*") for name in by_length)
    patterns = dict(zip(by_length, (re.compile(fnmatch.translate(glob)) for glob in globs), strict=True))
    texts = (shape.replace(AFTER_ACTIVITY, ": ") for shape in shapes.dictionary.to_pylist())
    return recoded(
        shapes, [next((name for name, glob in patterns.items() if glob.match(text)), text) for text in texts]
    )
