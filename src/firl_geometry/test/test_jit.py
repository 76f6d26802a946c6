import os
import subprocess
import sys

import numba

from firl_geometry.compiler import KernelCompiler

GUARD = """
from firl_geometry.jit import kernel
from firl_probe import (
    rules,
)

@kernel
def allowed():
    return rules.limit()

print(allowed(), sum(allowed.stats.cache_hits.values()))
"""
RULES = """
from firl_geometry.jit import inline_kernel
from firl_probe.limits import LIMIT

@inline_kernel
def limit():
    return LIMIT
"""
DIE_BEFORE_SAVING_CODE = """
import os
from numba.core.caching import IndexDataCacheFile

IndexDataCacheFile._save_data = lambda *_: os._exit(0)
"""


def test_a_cached_kernel_follows_a_change_in_any_file_that_it_imports(tmp_path):
    package = tmp_path / "firl_probe"
    package.mkdir()
    files = {"__init__": "", "guard": GUARD, "rules": RULES, "limits": "LIMIT = 1", "other": ""}
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)

    def result_and_cache_hits(first=""):
        command = [sys.executable, "-B", "-c", f"{first}\nimport firl_probe.guard"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert result_and_cache_hits() == ["1", "0"]
    (package / "other.py").write_text("UNRELATED = 1")
    assert result_and_cache_hits() == ["1", "1"]
    before = (package / "limits.py").stat()
    (package / "limits.py").write_text("LIMIT = 2")
    os.utime(package / "limits.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert result_and_cache_hits(DIE_BEFORE_SAVING_CODE) == []
    assert result_and_cache_hits() == ["2", "0"]


def test_only_the_kernel_that_python_calls_is_optimised_and_it_takes_its_callees_in():
    plain = numba.njit(lambda x: x + 1)
    assert plain(1) == 2  # the user's own functions are compiled as ever

    options = {"pipeline_class": KernelCompiler, "no_cfunc_wrapper": True}
    callee = numba.njit(lambda x: plain(x) * 3, no_cpython_wrapper=True, **options)
    entry = numba.njit(lambda x: callee(x) + callee(x + 1), **options)
    assert entry(1) == 15
    (compiled,) = callee.overloads.values()
    assert compiled.fndesc.mangled_name not in compiled.library.get_asm_str()
