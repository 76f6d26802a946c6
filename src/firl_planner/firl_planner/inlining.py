"""Kernels for the solvers' innermost loops, which call the terrain's a million times a plan.

A plain kernel counts references to every array that it is passed, and copies the whole field at
each call. These do neither, so they may allocate nothing and return no array.
"""

import dis
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy"}


def lean(function: _Function) -> _Function:
    """Like `kernel`, for a function that allocates nothing."""
    return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))


def inline(function: _Function) -> _Function:
    """Like `lean`, for a small function that is copied into its callers."""
    return cast(_Function, numba.njit(cache=True, forceinline=True, **_OPTIONS)(function))


def inlined(kernel: _Function) -> _Function:
    """Another package's kernel, and every kernel that it calls by name, compiled as `inline`."""
    return cast(_Function, _recompiled(kernel))


@cache
def _recompiled(kernel: Any) -> Any:
    source = kernel.py_func
    names = (op.argval for op in dis.get_instructions(source) if op.opname == "LOAD_GLOBAL")
    named = {name: source.__globals__.get(name) for name in names}
    callees = {name: _recompiled(value) for name, value in named.items() if is_jitted(value)}
    copy = FunctionType(source.__code__, source.__globals__ | callees)
    copy.__qualname__ += "_inlined"
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(copy)
