"""`firl bench replay`: the speed and the memory of `firl replay`, once and looped."""

import argparse
import io
import json
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

from firl_bench.replay.patrol_bag import POINTS, write_patrol
from firl_geometry.errors import FirlError, InputError
from firl_tools import cli
from firl_tools.progress import progress_bar

_WARM_UP = 15.0  # s of bag, which compiles the kernels


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument(
        "--minutes", type=float, default=10, help="of bag, 0.22 GB each; default: 10"
    )
    parser.add_argument("--loops", type=int, default=10, help="1 leaves the looped run out")


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. Each replay is the whole command, in a process of its own."""
    if not (0.1 <= args.minutes <= 120 and 1 <= args.loops <= 100):
        raise InputError("--minutes must be from 0.1 to 120, and --loops from 1 to 100")
    with tempfile.TemporaryDirectory(prefix="firl-bench-") as scratch:
        folder = Path(scratch)
        with progress_bar("writing the bag", 1) as show:
            write_patrol(folder / "short", _WARM_UP, lambda _: None)
            write_patrol(folder / "bag", 60 * args.minutes, lambda fraction: show(fraction, ""))
        _row(folder / "short", 1)
        rows = [_row(folder / "bag", loops) for loops in sorted({1, args.loops})]
    print(f"{args.minutes:g} minutes, with clouds of {POINTS:,} points at 10 Hz\n")
    print("| Loops | Clouds | Goals planned | × real time | By CPU time | Peak memory, MB |")
    print("|---|---|---|---|---|---|", *rows, sep="\n")
    return 0


def _row(bag: Path, loops: int) -> str:
    out = bag.with_name(f"{bag.name}-{loops}")
    started = time.perf_counter()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        cpu, memory = process.submit(_replay, bag, out, loops).result()
    wall = time.perf_counter() - started
    summary = json.loads((out / "summary.json").read_text())
    played = summary["duration_s"]
    planned = f"{summary['goals_planned']} of {summary['goals']}"
    speeds = f"{played / wall:.1f} | {played / cpu:.1f}"
    return f"| {loops} | {summary['clouds']:,} | {planned} | {speeds} | {memory:.0f} |"


def _replay(bag: Path, out: Path, loops: int) -> tuple[float, float]:
    """The process's CPU seconds, and its peak resident memory in MB."""
    with redirect_stdout(io.StringIO()):
        if cli.main(["replay", str(bag), "--out", str(out), "--loops", str(loops)]):
            raise FirlError("the replay failed")
    # Not getrusage, whose peak includes that of the parent.
    peak = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]
    return time.process_time(), int(peak) * 1024 / 1e6
