import sys

from firl_bench.latency.command import usage

JOB = """
import os, sys
sys.exit(3 * (os.environ.get("NUMBA_CACHE_DIR") == os.path.dirname(sys.argv[1])))
"""


def test_a_command_is_measured_by_itself_and_a_failure_has_no_figures(tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    warm = usage(sys.executable, "job.py OUT", tmp_path, cold=False)
    assert warm.exit_code == 0 and warm.cpu_s > 0 and warm.peak_mb > 1
    assert usage(sys.executable, "job.py OUT", tmp_path, cold=True).cells() == [
        "exit code 3",
        "",
        "",
    ]


def test_a_failure_keeps_its_reason(tmp_path):
    (tmp_path / "job.py").write_text("raise ValueError('no such map')")
    failed = usage(sys.executable, "job.py", tmp_path, cold=False)
    assert failed.last_error == "ValueError: no such map"
