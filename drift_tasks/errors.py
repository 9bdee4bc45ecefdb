"""The errors that a user can act on."""


class DriftTasksError(Exception):
    """A failure whose message is enough to act on, so it is shown without a traceback."""


class InputError(DriftTasksError, ValueError):
    """Input or settings that cannot be used. The message names the place, the cause and the remedy."""
