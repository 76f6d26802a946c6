"""`firl bench latency`: each command's time and peak memory, beside another installation's.

A child's peak memory starts at its parent's, so this module imports no large library.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from firl_geometry.errors import InputError
from firl_tools.tables import markdown, row

# What Python is given, in the folder of the inputs. `OUT` is a name that is not yet used.
_FIRL = "-m firl_tools"
CASES = {
    "plan": f"{_FIRL} plan --start 0 0 0 --goal -2 1 3.14",
    "plan-1000": f"{_FIRL} plan --queries many.csv --objective time",
    "plan-map": f"{_FIRL} plan --map map.npz --queries 15m.csv",
    "plan-largest-map": f"{_FIRL} plan --map largest.npz --queries 2m.csv",
    "terrain-small": f"{_FIRL} terrain small.xyz --out OUT.npz",
    "terrain-large": f"{_FIRL} terrain large.xyz --out OUT.npz",
    "site-small": f"{_FIRL} site build small.xyz --out OUT",
    "site-large": f"{_FIRL} site build large.xyz --out OUT",
    "envelope-small": f"{_FIRL} envelope fit small.csv --out OUT.yaml",
    "envelope-large": f"{_FIRL} envelope fit large.csv --out OUT.yaml",
    "sim-short": f"{_FIRL} sim --world flat --goal 1 0 0 --out OUT",
    "sim-course": f"{_FIRL} sim --world course --out OUT",
    "prepare": "-m firl_bringup.prepare mujoco OUT.yaml",
}


class Usage(NamedTuple):
    """Of one process, and of the children that it waited for."""

    exit_code: int
    wall_s: float
    cpu_s: float
    peak_mb: float
    last_error: str  # the last line that it wrote to stderr

    def cells(self) -> list[str]:
        """Time by the clock, CPU time and memory. A command that failed has no figures."""
        if self.exit_code:
            return [f"exit code {self.exit_code}", "", ""]
        return [f"{self.wall_s:.2f}", f"{self.cpu_s:.2f}", f"{self.peak_mb:.0f}"]


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument
    add("--cases", nargs="+", choices=CASES, default=list(CASES), help="default: all")
    add("--cold", action="store_true", help="give each run an empty cache of kernels")
    add(
        "--repeats", type=int, default=3, metavar="N", help="the run with the least CPU time counts"
    )
    add("--baseline", type=Path, metavar="PYTHON", help="of another installation, to compare with")
    add("--seed", type=int, default=0, metavar="N", help="of the inputs")


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. The exit code is 1 if a command of this installation failed."""
    if args.repeats < 1 or args.seed < 0:
        raise InputError("--repeats must be at least 1, and --seed at least 0")
    if args.baseline and not (args.baseline.is_file() and os.access(args.baseline, os.X_OK)):
        raise InputError(f"--baseline {args.baseline}: not a program")
    pythons = [sys.executable, *([str(args.baseline.absolute())] if args.baseline else [])]
    header = ["Case", "Wall, s", "CPU, s", "Peak MB"]
    if args.baseline:
        header += ["Baseline: wall, s", "CPU, s", "Peak MB", "CPU over the baseline's"]
    failed = False
    with TemporaryDirectory() as folder:
        inputs = [sys.executable, "-m", "firl_bench.latency.inputs", folder, str(args.seed)]
        subprocess.run(inputs, check=True)
        print(f"{processor()}\n\n{markdown(header)}", flush=True)
        for name in args.cases:
            rounds = [
                [usage(python, CASES[name], Path(folder), args.cold) for python in pythons]
                for _ in range(args.repeats)
            ]
            ours, *theirs = (min(runs, key=_failures_first) for runs in zip(*rounds))
            cells = [name, *ours.cells()]
            for other in theirs:
                both_ran = not (ours.exit_code or other.exit_code)
                cells += [*other.cells(), f"{ours.cpu_s / other.cpu_s:.2f}" if both_ran else ""]
            print(row(cells), flush=True)
            for python, used in zip(pythons, [ours, *theirs]):
                if used.exit_code:
                    print(f"{name} failed under {python}: {used.last_error}", file=sys.stderr)
            failed |= ours.exit_code != 0
    return int(failed)


def usage(python: str, words: str, folder: Path, cold: bool) -> Usage:
    """Run one of `CASES` in the folder of the inputs."""
    with TemporaryDirectory(dir=folder) as scratch, TemporaryFile("w+", errors="replace") as errors:
        command = [python, *(word.replace("OUT", f"{scratch}/out") for word in words.split())]
        environment = os.environ | ({"NUMBA_CACHE_DIR": scratch} if cold else {})
        began = time.perf_counter()
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        wall = time.perf_counter() - began
        errors.seek(0)
        last_error = errors.read().strip().rpartition("\n")[2]
    cpu = used.ru_utime + used.ru_stime
    return Usage(child.returncode, wall, cpu, used.ru_maxrss / 1e3, last_error)


def processor() -> str:
    """Its name and generation, as far as Linux tells them."""
    found = re.findall(
        r"^(model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M
    )
    return ", ".join(f"{key} {value}" for key, value in dict(found).items())


def _failures_first(used: Usage) -> tuple[bool, float]:
    return used.exit_code == 0, used.cpu_s
