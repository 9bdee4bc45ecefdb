"""What a command may do because the process is its own. Together these take a third off a small audit."""

import atexit
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module


def skip_optional_imports() -> None:
    """Arrow imports pandas to see if a list is a Series, and numba SciPy for convolutions. Each looks once.

    Both libraries can be imported afterwards, and Arrow looks again when it is asked for a data frame.
    """
    sys.meta_path.insert(0, hiding := _Hiding())
    try:
        import_module("pyarrow").array([])
        with suppress(ImportError):  # numba may move it.
            import_module("numba.np.arraymath")
    finally:
        sys.meta_path.remove(hiding)


def without_teardown(main: Callable[[], int]) -> int:
    """End the process once its threads and exit handlers are done, without freeing each object in turn."""
    statuses: list[int] = []

    @atexit.register  # Handlers run in reverse, so this one comes after those that `main` registers.
    def end() -> None:
        if statuses:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])

    statuses.append(main())
    return statuses[0]


class _Hiding:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in ("pandas", "scipy.linalg"):
            raise ModuleNotFoundError(name)
