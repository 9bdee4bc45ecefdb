"""What a command may do because the process is its own. Together these take a third off a small audit."""

import atexit
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn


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


def leave(status: int) -> NoReturn:
    """End the process without freeing each object in turn. Every command has closed what it opened."""
    atexit._run_exitfuncs()
    with suppress(OSError):  # A failure to write was reported before.
        sys.stdout.flush()
    os._exit(status)


class _Hiding:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in ("pandas", "scipy.linalg"):
            raise ModuleNotFoundError(name)
