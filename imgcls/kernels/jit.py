"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return cast(
        Callable[[Function], Function], numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    )
