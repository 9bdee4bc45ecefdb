"""Names the messages of a log in memory by templates, perhaps those of another night."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from drift_tasks.log.eventlog import Attribute, EventLog, Ragged
from drift_tasks.sources.limits import require_few_activities
from drift_tasks.sources.templates import name_shapes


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
