"""Bring .venv up to date: libraries, ROS 2 and the generated messages. `make` runs this.

Each step records a digest of its inputs when it succeeds, and runs again when they change.
"""

import argparse
import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"
SITE = VENV / "lib/python{}.{}/site-packages".format(*sys.version_info)
LOCK = ROOT / "requirements/lock.txt"
ROBOT_LOCK = ROOT / "requirements/robot.txt"
ROS_LOCK = ROOT / "requirements/ros.txt"
ROS_RECORD = VENV / "ros.json"  # read by ros_environment.py
PATH_VARIABLES = ("AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH", "LD_LIBRARY_PATH", "PYTHONPATH")
# Beside a system's ROS the venv sees its packages. numba does not import with an older coverage,
# which colcon brings, and the resolver of Ubuntu 22.04's pip can crash on installed packages.
NEWER_THAN_UBUNTU = ("coverage>=7.6.1", "pip>=23.2", "setuptools")

Environment = dict[str, str]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--extras", default="", help="of pyproject.toml, separated by commas")
    parser.add_argument("--robot", action="store_true", help="only what runs on a robot")
    parser.add_argument("--nav2", action="store_true", help="also the types of Nav2's clients")
    args = parser.parse_args()
    extras = args.extras
    ros = choose_ros()
    wheels = ros["AMENT_PREFIX_PATH"] == str(VENV)
    check_tools(wheels)
    create_venv(ros, wheels)

    project = [ROOT / "pyproject.toml", LOCK]
    if not wheels:
        step("newer tools than the system's", [LOCK], lambda: pip(*NEWER_THAN_UBUNTU))
    if args.robot:
        chosen = ("--no-deps", "--requirement", ROBOT_LOCK, "--editable", ROOT)
        step("a robot's libraries", [*project, ROBOT_LOCK], lambda: pip(*chosen))
    else:
        step("libraries", project, lambda: pip("--editable", ROOT))
    if extras:
        step(f"extras {extras}", project, lambda: pip("--editable", f"{ROOT}[{extras}]"))
    if wheels:
        step("ROS 2 wheels", [ROS_LOCK], install_ros_wheels)
    prefixes = ros["AMENT_PREFIX_PATH"].split(os.pathsep)
    has_tf = not wheels and any(Path(prefix, "share/tf2_msgs").is_dir() for prefix in prefixes)
    packages = [ROOT / "src/firl_msgs"] + ([] if has_tf else [ROOT / "scripts/tf2_msgs"])
    if args.nav2 and wheels:  # a system's ROS has a package of its own, for its own release
        packages += [ROOT / "scripts/geographic_msgs", ROOT / "scripts/nav2_msgs"]
    for package in packages:
        inputs = [ROS_LOCK, *package.rglob("*.*")]
        step(package.name, inputs, lambda package=package: build_interfaces(package, wheels))


def choose_ros() -> Environment:
    """The variables of a sourced ROS 2, else of the one that .venv has, else of the wheels."""
    recorded = json.loads(ROS_RECORD.read_text()) if ROS_RECORD.exists() else None
    distro = os.environ.get("ROS_DISTRO")
    if not distro or os.environ.get("AMENT_PREFIX_PATH", "") in ("", str(VENV)):
        return recorded or {"ROS_DISTRO": "jazzy", "AMENT_PREFIX_PATH": str(VENV)}
    if recorded and (
        recorded["ROS_DISTRO"] != distro or recorded["AMENT_PREFIX_PATH"] == str(VENV)
    ):
        sys.exit(f"setup: .venv was made for another ROS 2 than this {distro}; run `make clean`")
    sourced = {name: os.environ[name] for name in PATH_VARIABLES if name in os.environ}
    return recorded or {"ROS_DISTRO": distro, **sourced}


def check_tools(wheels: bool) -> None:
    system = f"Python {platform.python_version()} on {platform.machine()} {platform.system()}"
    if sys.version_info < (3, 10):  # noqa: UP036 (any python3 may be running this)
        sys.exit(f"setup: FiRL needs Python 3.10 or later, not {system}; use `make PYTHON=...`")
    if wheels and (sys.version_info >= (3, 14) or not system.endswith("x86_64 Linux")):
        sys.exit(
            f"setup: ROS 2 wheels exist for Python 3.10 to 3.13 on x86_64 Linux, not {system}; "
            "install ROS 2 and source it first, or use `make PYTHON=...`"
        )
    if not shutil.which("c++") or not Path(sysconfig.get_path("include"), "Python.h").exists():
        sys.exit(
            "setup: ROS messages need a C++ compiler and Python's headers "
            "(apt install g++ python3-dev python3-venv)"
        )


def create_venv(ros: Environment, wheels: bool) -> None:
    pip_script = VENV / "bin/pip"
    if not pip_script.exists():
        run(sys.executable, "-m", "venv", VENV, *([] if wheels else ["--system-site-packages"]))
    if not SITE.is_dir() or str(VENV) not in pip_script.read_text():
        sys.exit("setup: .venv was made by another Python or in another folder; run `make clean`")
    if not ROS_RECORD.exists():
        ROS_RECORD.write_text(json.dumps(ros, indent=2))
    shutil.copy(ROOT / "scripts/ros_environment.py", SITE / "_firl_ros_environment.py")
    (SITE / "firl_ros_environment.pth").write_text("import _firl_ros_environment\n")


def step(name: str, inputs: Iterable[Path], action: Callable[[], None]) -> None:
    digest = hashlib.sha256()
    for path in sorted(inputs):
        digest.update(bytes(path) + path.read_bytes())
    stamp = VENV / "stamps" / name
    if not stamp.exists() or stamp.read_text() != digest.hexdigest():
        print(f"setup: {name}", flush=True)
        stamp.unlink(missing_ok=True)
        action()
        stamp.parent.mkdir(exist_ok=True)
        stamp.write_text(digest.hexdigest())


def run(*command: str | Path) -> str:
    """Run a command in the venv, and show what it printed only if it fails."""
    path = {"PATH": f"{VENV / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, env=os.environ | path, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}setup: `{' '.join(map(str, command))}` failed")
    return done.stdout.strip()


def pip(*arguments: str | Path) -> None:
    run(PYTHON, "-m", "pip", "install", "--constraint", LOCK, *arguments)


def install_ros_wheels() -> None:
    pip("--no-deps", "--requirement", ROS_LOCK)
    # Their CMake files name the include folders of the machine that built them.
    numpy_headers = run(PYTHON, "-c", "import numpy; print(numpy.get_include())")
    headers = f'"{sysconfig.get_path("include")};{numpy_headers}"'
    for path in VENV.glob("share/*/cmake/*.cmake"):
        text, count = re.subn(r'"/opt/python/[^"]*"', headers, path.read_text())
        if count:
            path.write_text(text)


def build_interfaces(package: Path, wheels: bool) -> None:
    """Generate a package's messages, and install them into the venv."""
    # CMake needs the variables of ROS, which the venv's Python has and hands on.
    cmake = (PYTHON, "-c", "import os, sys; os.execvp('cmake', ['cmake', *sys.argv[1:]])")
    options = {
        "CMAKE_INSTALL_PREFIX": VENV,
        "PYTHON_INSTALL_DIR": SITE.relative_to(VENV),
        "Python3_EXECUTABLE": PYTHON,
        "PYTHON_EXECUTABLE": PYTHON,
        "BUILD_TESTING": "OFF",
    }
    if wheels:  # whose generators are pinned, and known to allow it
        options["CMAKE_PROJECT_INCLUDE"] = ROOT / "scripts/unity_build.cmake"
    with tempfile.TemporaryDirectory() as build:
        run(*cmake, "-S", package, "-B", build, *(f"-D{k}={v}" for k, v in options.items()))
        run(*cmake, "--build", build, "--parallel", str(os.cpu_count()), "--target", "install")


if __name__ == "__main__":
    main()
