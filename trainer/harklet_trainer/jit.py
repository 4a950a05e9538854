"""Just-in-time compilation, by numba, of the loops that NumPy can't vectorize."""

from collections.abc import Callable
from typing import Any, cast

import numba


def jit_compile[Function: Callable[..., Any]](function: Function) -> Function:
    """Return `function` compiled on its first call, with the machine code cached on disk.

    The compiled function releases the GIL, and may reorder floating-point sums.
    """
    # Without forceinline, a caller that is loaded from the cache runs another compilation of its callees than one that
    # was just compiled. Their sums have different orders, so the first training would differ from all later ones.
    options = {"nogil": True, "forceinline": True, "fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the installation nor the home directory is writable, so there is no cache.
        return cast(Function, numba.njit(**options)(function))
