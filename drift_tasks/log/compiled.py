"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later processes."""
    try:
        return cast(Function, numba.njit(nogil=True, cache=True)(function))
    except RuntimeError:  # No cache folder is writable, as in many containers.
        return cast(Function, numba.njit(nogil=True)(function))
