"""The numbers that were set by trial, each with its reason. Evidence is a log-likelihood ratio."""

from typing import NamedTuple

# What counts as a drift, unless the settings say otherwise.

LEAST_SHARE = 0.001
LEAST_COHENS_H = 0.06
"""Passes 0% to 0.1% and 50% to 53%, since the same difference means more the nearer it is to none or all."""
FEWEST_LASTING = 100
LASTING_SHARE = 0.01
"""A drift lasts this many cases and this share of the stream. Shorter runs are common in real logs."""

# The bar in the order of cases. It has the form of Bonferroni's, but its terms are empirical.

FALSE_ALARMS = 0.005
"""The nominal level for one stream, over all its relations and places."""
CASES_PER_PLACE = 10
"""Splits closer than this give much the same test."""
LONG_WINDOW_RELIEF = 0.85
"""A stream holds fewer long windows than short ones. At 1, their bar would fall in step with their number."""
KNOWN_RELIEF = 0.7
"""Likewise for a relation that is known to change, and need not be picked out of all the others."""
LONE_POINT = 2.0
"""Nightly audits test much the same cases again and again, so a lone point must pass with this to spare."""
SECOND_END = 3.0
"""A stretch that picks its end as well as its start has more ways to be a fluke."""
FEWEST_SHOWING = 4
"""A measure with fewer hits, or fewer misses, cannot be evidence of anything."""

# The search.

GROWTH = 1.6
STEPS_PER_WINDOW = 4
"""With these, some window covers most of any change, and windows number a few dozen per block."""
LOPSIDED = 5
"""A short stretch stands out best against one this many times as long."""
SHORTFALL = 2.5
"""A window seldom fits a change exactly, so one that falls this short of the bar still earns a retest."""

# Rhythm and batches in the order of cases.

RHYTHM_Z = 4.5
NOTICEABLE_SWITCH = 1.5
"""A rhythm must be this certain, and its typical switch this many standard deviations, to raise alarms."""
RIVAL_PERIODS = (1 / 3, 1 / 2, 0.7, 0.8, 0.87, 0.93, 0.97, 1.03, 1.07, 1.15, 1.25, 1.4)
"""Multiples of a day or week. Regimes that merely alternate fit one of them better than the calendar."""
BATCH_Z = 4.0
"""How certain a relation's dispersion must be to count. Chance alone must not cost sensitivity."""
BATCH_ROUNDS = 6
"""Dispersion and points are found in turn, and settle in two or three."""
BATCH_SAFETY = 1.3
"""Runs have heavier tails than their variance suggests, and windows cut the longest of them short."""
MOST_EPISODES = 3
"""Short stretches that come more often than this are how the process runs."""

# Telling drifts apart, and placing them.

COME_OR_GONE = 0.15
"""Behaviour has come or gone if one side shows it at most this often, relative to the other."""
RAMP_CLIMB = 0.18
"""Between the halves of a stretch, a ramp climbs more than this share of its height."""
LEAST_CONTEXT = 2000
TELLING_CONTEXT = 300
"""The cases, and the evidence, that each side of a change needs for its cases to be graded well."""
NARROWEST_TRANSITION = 20
"""Fewer mixed cases cannot be told from a step."""
SWEEPS = 2
"""A gradual drift reaches further than its blocks showed, so the one before it is placed again."""
MEAN_RUNS = (6.0, 20.0, 60.0)
"""The lengths tried for old and new cases that take turns."""

# Explanations.

FALSE_LINES = 0.02
"""The nominal level for naming a feature that did not move."""
SIDE_EFFECT = 0.1
"""A feature with less than this part of the strongest one's evidence is not named for its own sake."""
RARE_STEP = 0.03
MOST_NOISE = 0.05
"""Steps rarer than the first are taken for noise, which gives one feature at most the second share."""
ABSENT = 0.1
"""Behaviour can count as absent only at this part of its share on the other side, or less."""
MOST_LINES = 8
RULE_OUTWEIGHS = 2.5
"""A rule is harder to read than a step, so it leads only if it moved this many times as far."""


# Calendar time.


class Demand(NamedTuple):
    """What a change in one kind of measure must show."""

    bar: float
    """The evidence, for a kind with one measure. It rises with the logarithm of their number."""
    share: float = 0.0
    cohens_h: float = 0.0
    ratio: float = 1.0
    periods: int = 1
    memory: float = 0.0
    """The least correlation between periods, once a measure swings. A window is too short to show it."""
    tails: float = 0.0
    """The bar rises by this times the dispersion's logarithm, since a queue's worst spells are rare."""
    as_cause: float = 0.0
    """How far short of the bar it may fall if it accounts for a change that is certain."""
    spells: float = 0.0
    """The least relative swing of a count."""


ROUTES = Demand(9.5, share=0.02, cohens_h=0.25)
"""Smaller changes of flow can wait for their cases to finish, and be found in the order of cases."""
OCCURRENCES = Demand(9.5, ratio=8)
"""The mix of events also follows arrivals and queues, so only a step that comes or goes counts."""
WAITS = Demand(11.0, share=0.1, cohens_h=0.3, periods=2, memory=0.7, tails=2.5)
LEVELS = Demand(9.0, share=0.08, cohens_h=0.2, periods=3)
VALUES = Demand(9.0, share=0.08, cohens_h=0.2, periods=2)
RESOURCES = Demand(9.5, share=0.15, cohens_h=0.4)
"""People take turns and holidays, so only a large part of an activity counts."""
ARRIVALS = Demand(7.0, ratio=1.4, periods=3, memory=0.7, spells=0.1, as_cause=3.0)
"""Busy spells reach a third now and then, and a load that is late empties a day or two."""
WEEKEND_ARRIVALS = Demand(12.0, ratio=10, periods=15, spells=0.1)
"""Three weekends in a row, since holidays take one or two."""
WITHIN_SEGMENT = 2.0
"""Added to the bar in a search within segments, beside the logarithm of their number."""
LEAST_HISTORY = 14
"""The periods before a change. With fewer it cannot be told from the week's rhythm, or is old news."""
USUAL_HISTORY = 56
"""A longer log is searched with this much history too, so that it bears out what nightly audits saw."""
RESTLESS_RELIEF = 3.0
"""Taken off the bar where a kind of measure has moved at several times, as in most real logs."""
SHORT_HISTORY = 10.0
"""The most by which the bar rises towards a sliding window's old edge, where earlier nights saw more."""
CORROBORATION = 9.0
"""What a nightly finding in the order of cases must show against its share's daily swings."""
PRIOR_PERIODS = 5
"""A measure's swings are drawn towards those usual for its kind, as if seen in this many more periods."""
MOST_PERSISTENCE = 0.9
"""A window holds too few periods to measure a higher correlation from one to the next."""
JAMMED = 0.15
"""The correlation between the waits of one period from which a queue remembers as long as any can."""
SWING_Z = 1.5
"""By how many standard deviations its periods must differ for a measure to swing."""
PRECEDENT = 0.55
"""A stretch is no change if an earlier one went this part of the way. Chance alone goes less than half."""
FREQUENCY_MARGIN = 5.0
"""Added to the bar for a change of flow in which no step comes or goes. Shares wander in real logs."""
LONGEST_EXCURSION = 45
"""A level that returns within this many periods has ended. After more, its return is news of its own."""
SETTLED_QUESTION = 3.0
"""The evidence that decides between two readings of a change that is already certain."""
LEAST_STRETCH = 1.3
"""Waits that move by a smaller factor are not worth a call."""
LEAST_DELAY, LEAST_DELAY_SHARE = 60.0, 0.02
"""A wait must move by these seconds, or by this part of a usual case if that is less."""
LEAST_DURATION_STRETCH = 1.5
"""A case's duration inherits the bad spells of every queue that it passes."""
LEAST_SERVICE_STRETCH = 1.15
"""Work is steadier than waits, and a little more of it can fill a queue."""
RHYTHM_F = 2.5
"""By how much more a measure's weekdays must differ than its days do, about one time in twenty by chance."""
SEGMENT_PRICE = 5.0
"""The evidence that each value in a segment must earn, since it is the best of dozens."""
MOST_SEARCHED = 24
"""The commonest values within which the search is repeated."""
SAME_MOMENT = 3
"""Changes within this many periods cannot be told apart, and are told together."""
AFTERMATH = 10
"""The periods for which queues are put down to a drift or a change in volume."""
FEWEST_JUDGED = 30
"""With fewer cases, not even a step that all of them take up or drop could be seen."""
