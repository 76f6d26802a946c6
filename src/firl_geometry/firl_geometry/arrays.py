"""Array types, and the decorator for compiled hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk. NaN and infinity keep their IEEE meaning."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
