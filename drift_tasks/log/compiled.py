"""The one way in which loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's own cache first loads the whole compiler and SciPy, a third of a small command's time.

    Running cached code needs only numba's runtime. This is private to numba, hence its narrow version range.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later processes."""
    compiled = numba.njit(nogil=True)(function)
    with suppress(RuntimeError):  # No cache folder is writable, as in many containers.
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)
