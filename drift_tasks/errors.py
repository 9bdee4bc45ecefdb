"""The errors that a user can act on, and those that a caller can get around."""

import re

_PASSING = re.compile(
    r"NETWORK_CONNECTION|TIMEOUT|SLOW_DOWN|THROTTLING|UNAVAILABLE|INTERNAL_FAILURE|REQUEST_EXPIRED|"
    r"DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|ServerBusy|OperationTimedOut|ExpiredToken|get a new connection|"
    r"(?i:(http status|status code|error)\W{1,3}(408|429|50[0234])\b|"
    r"\b(408|429|50[0234]) (Too|Internal|Bad|Service|Gateway)|token (has|is) expired|rate ?limit|"
    r"timed out|(statement|lock|wait|warehouse) timeout|timeout (of|expired)|"
    r"(statement.time|execution time) exceeded|deadlock|conflict with recovery|database is locked)"
)


class DriftTasksError(Exception):
    """A failure whose message is enough to act on, so it is shown without a traceback."""


class InputError(DriftTasksError, ValueError):
    """Input or settings that cannot be used. The message names the place, the cause and the remedy."""


class BoundToProcessError(TypeError):
    """Raised in pickling what only this process can reach. A task that holds it runs here, on a thread."""


def is_passing(error: object) -> bool:
    """Whether a server's error may be gone at the next try. Arrow and SQL drivers say so only in words."""
    return bool(_PASSING.search(str(error)))
