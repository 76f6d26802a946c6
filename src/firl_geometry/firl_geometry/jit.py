"""Decorators for compiled hot loops, whose cache on disk cannot outlive its sources.

A kernel's machine code holds the kernels that it calls and the constants that it reads. numba
checks only the kernel's own file, so the cache is stamped here with every file that it imports.
"""

import functools
import gc
import hashlib
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from firl_geometry.compiler import KernelCompiler

_Function = TypeVar("_Function", bound=Callable[..., Any])
_IMPORT = re.compile(rb"^from (firl_[\w.]+) import (\([^)]*\)|.*)|^import (firl_[\w.]+)", re.M)


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk. NaN and infinity keep their IEEE meaning."""
    return _compiled(function, forceinline=False)


def noalloc_kernel(function: _Function) -> _Function:
    """A kernel that makes no array, and so need not count references to those that it is given.

    Counting them would take most of a look-up's time.
    """
    return _compiled(function, _nrt=False, forceinline=False)


def inline_kernel(function: _Function) -> _Function:
    """A `noalloc_kernel` so short that passing its arguments would cost more than running it."""
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: _Function, **options: bool) -> _Function:
    """Python and other kernels call a kernel in different forms, each compiled only if it is used.

    The form for kernels needs no code to unpack Python's objects, and takes a constant argument as
    any other of its type: numba alone would compile it again for each value.
    """
    for_python = _dispatcher(function, "python", **options)

    @functools.cache
    def for_kernels() -> Any:
        return _dispatcher(function, "kernel", no_cpython_wrapper=True, **options)

    def call_template(arguments: Any, keywords: Any) -> Any:
        return for_kernels().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    for_python.get_call_template = call_template
    for_python.get_overload = lambda signature: for_kernels().get_overload(signature)
    return cast(_Function, for_python)


def _dispatcher(function: Callable[..., Any], caller: str, **options: bool) -> Any:
    options |= {"nogil": True, "no_cfunc_wrapper": True}
    jit = numba.njit(error_model="numpy", pipeline_class=KernelCompiler, **options)
    dispatcher = jit(function)
    dispatcher._cache = _SourceCache(function, caller)
    return dispatcher


class _SourceCache(FunctionCache):
    def __init__(self, function: Callable[..., Any], caller: str) -> None:
        super().__init__(function)
        stamp = _source_digest(function.__module__)
        name = f"{self._impl.filename_base}.{caller}"
        self._cache_file = _CacheFile(self.cache_path, name, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all of its compiler. Only code that hashes text needs that."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        super().save_overload(signature, result._replace(type_annotation=""))


class _CacheFile(IndexDataCacheFile):
    """Numba writes the index first, and numbers the code's files. A process that was killed
    between the two, or one beside it, would leave the index naming older or other code.
    """

    def save(self, key: Any, data: Any) -> None:
        name = self._data_name(zlib.crc32(repr(key[:2]).encode()))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})


class _CollectorPause(event.Listener):
    """The compiler makes millions of objects, which the garbage collector would keep searching."""

    def __init__(self) -> None:
        self._was_enabled: list[bool] = []

    def on_start(self, _: event.Event) -> None:
        self._was_enabled.append(gc.isenabled())
        gc.disable()

    def on_end(self, _: event.Event) -> None:
        if self._was_enabled.pop():
            gc.enable()


event.register("numba:compile", _CollectorPause())


@functools.cache
def _source_digest(module: str) -> str:
    """A hash of a module's text, and of all of FiRL that it imports, directly or not."""
    found = {module}
    pending = [module]
    while pending:
        imported = _imports(pending.pop()) - found
        found |= imported
        pending += imported
    return hashlib.sha256(b"".join(_source(name) for name in sorted(found))).hexdigest()


@functools.cache
def _imports(module: str) -> set[str]:
    names = set()
    for package, members, whole in _IMPORT.findall(_source(module)):
        names.add(package or whole)
        names.update(package + b"." + member for member in re.findall(rb"\w+", members))
    return {name.decode() for name in names} & sys.modules.keys()


@functools.cache
def _source(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()
