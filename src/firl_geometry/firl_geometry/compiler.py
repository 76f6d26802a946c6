"""numba's compiler, arranged for kernels that call many others.

Left alone, it optimises every kernel and makes machine code of it, and then does both again inside
each of its callers. Here that is done once, for a kernel that Python calls, with all that it uses.
"""

from collections.abc import Callable
from typing import Any

from llvmlite.binding import Linkage, parse_assembly
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags


class KernelCompiler(Compiler):
    """A `pipeline_class` for `numba.njit`. A kernel with `no_cpython_wrapper` is only linked."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """As numba's."""
        state = self.state
        state.flags = _Flags(state.flags)
        kind = _Callee if state.flags.no_cpython_wrapper else _Entry
        state.library = kind(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        return super().compile_extra(function)


class _Flags(Flags):
    """numba keeps its own functions, such as `max`, by their caller's flags. Only one matters."""

    def __hash__(self) -> int:
        return hash(self.nrt)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and self.nrt == other.nrt


class _Callee(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        _relink(self._shared_module, Linkage.external, Linkage.linkonce_odr)
        for linkage in (Linkage.external, Linkage.linkonce_odr):
            _relink(self._final_module, linkage, Linkage.available_externally)


class _Entry(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Once the callees are its own, LLVM drops the arguments that they do not read."""
        _relink(self._final_module, Linkage.linkonce_odr, Linkage.internal)
        # Their links to Python go too, unless they are used: loading one imports its module.
        for variable in self._final_module.global_variables:
            if variable.linkage == Linkage.common:
                variable.linkage = Linkage.linkonce_any
        super()._optimize_final_module()

    def serialize_using_object_code(self) -> Any:
        """Nothing links to this kernel, so the cache needs only the names in its module."""
        defined = (*self._final_module.functions, *self._final_module.global_variables)
        names = [each.name for each in defined if each.name.startswith("_ZN")]
        listing = parse_assembly("\n".join(f'@"{name}" = global i8 0' for name in names))
        return self.name, "object", (self._get_compiled_object(), listing.as_bitcode())


def _relink(module: Any, old: Linkage, new: Linkage) -> None:
    """Of the functions that numba compiled, and not those of its runtime."""
    for function in module.functions:
        if function.linkage == old and not function.is_declaration and function.name[:3] == "_ZN":
            function.linkage = new
