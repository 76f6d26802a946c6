"""Reading a user's MJCF, with what MuJoCo finds wrong in it as one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco

from firl_core.io.files import require_file
from firl_geometry.errors import InputError

MAX_MJCF_BYTES = 20_000_000


@contextmanager
def open_mjcf(path: Path) -> Iterator[mujoco.MjSpec]:
    """MuJoCo's errors become InputError, also those of compiling it inside the block."""
    require_file(path, "model", MAX_MJCF_BYTES)
    try:
        yield mujoco.MjSpec.from_file(str(path))
    except InputError:
        raise
    except ValueError as error:
        reason = " ".join(str(error).split()).removeprefix("Error: ")
        raise InputError(f"model {path}: {reason}") from None


def driven_joints(path: Path) -> list[str]:
    """Those that have an actuator, in the order of `qpos`."""
    with open_mjcf(path) as spec:
        targets = {actuator.target for actuator in spec.actuators}
        return [joint.name for joint in spec.joints if joint.name in targets]
