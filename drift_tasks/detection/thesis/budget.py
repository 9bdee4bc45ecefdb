"""A bound on the work of discovery and replay, which is exponential for some logs."""

from drift_tasks.errors import InputError

_RESERVE = 25_000_000
_PER_CASE = 100


def too_unstructured(cause: str) -> InputError:
    return InputError(
        f"The process is too unstructured to model: {cause}. The methods c2d2, crier and r-crier and the "
        "export of models need a model. Use the default method, multiscale, which needs none."
    )


class Budget:
    """Counts steps of about a microsecond, never time, so the same log is refused on every machine."""

    def __init__(self) -> None:
        self._left = _RESERVE

    def spend(self, steps: int, cause: str) -> None:
        self._left -= steps
        if self._left < 0:
            raise too_unstructured(cause)

    def earn(self, n_cases: int) -> None:
        """A long log may take longer, as long as the walk keeps advancing."""
        self._left = min(_RESERVE, self._left + _PER_CASE * n_cases)
