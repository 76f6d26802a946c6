"""Install FiRL from a wheel and from git, each into a clean venv, and run it there.

The wheel is built from the files as they are, and git gives the last commit.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Nothing of a sourced ROS may show, and modules are compiled as they are imported.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
ABSENT = "import importlib.util as u; print([m for m in ('torch', 'rclpy') if u.find_spec(m)])"


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="firl-installs-") as scratch:
        wheel = Path(scratch, "wheel")
        git = Path(scratch, "git")
        for folder in (wheel, git):
            run(Path(scratch), sys.executable, "-m", "venv", folder)
        run(wheel, "bin/pip", "wheel", "--no-deps", ROOT)
        check(wheel, next(wheel.glob("firl-*.whl")).name)
        check(git, f"git+{ROOT.as_uri()}")


def check(venv: Path, source: str) -> None:
    lock = ROOT / "requirements/lock.txt"
    run(venv, "bin/pip", "install", "--no-compile", "--constraint", lock, source)
    expect("what must be absent", run(venv, "bin/python", "-c", ABSENT), "[]")
    lend_kernels(next(venv.glob("lib/python*/site-packages")))

    firl(venv, "sim --world flat --goal 1.5 0.5 0 --out walk")
    walk = json.loads((venv / "walk/summary.json").read_text())
    expect("firl sim", (walk["reached"], walk["controller"]), (True, "cvar"))
    plan = json.loads(firl(venv, "plan --start 0 0 0 --goal 3 1 1 --json"))
    expect("firl plan", (plan["path"][-1], "flow" in plan["solver"]), ([3, 1, 1], True))
    firl(venv, "replay walk --out again")
    replay = json.loads((venv / "again/summary.json").read_text())
    expect("firl replay", (replay["goals_planned"], replay["truncated"]), (1, False))
    print(f"installs: sim, plan and replay run from {source}", flush=True)


def lend_kernels(site: Path) -> None:
    """The checkout's save a minute or two of compiling. numba checks each against its source."""
    for cache in ROOT.glob("src/*/firl_*/**/__pycache__/*.nb[ci]"):
        copy = site.joinpath(*cache.relative_to(ROOT).parts[2:])
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(cache, copy)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"installs: {what} gave {found}, not {wanted}")


def firl(venv: Path, arguments: str) -> str:
    return run(venv, "bin/firl", *arguments.split())


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}installs: `{' '.join(map(str, command))}` failed")
    return done.stdout.strip()


if __name__ == "__main__":
    main()
