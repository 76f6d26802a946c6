"""The joint-level gait, which stands in for Spot's on-board controller.

A network corrects the trot's joint angles. It sees the second half of each cycle in a mirror,
so that it learns one step, and has no favourite side. Like Spot's own controller, it knows the
ground under its feet; the navigation stack does not share that knowledge.
"""

import math
from pathlib import Path

import numpy as np

from firl_core import spot
from firl_core.onnx_model import Model
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_sim.collision.rays import Ground
from firl_sim.robots.spot import trot

GAIT_MODEL = Path(__file__).parents[2] / "models" / "gait.onnx"
# radians for a unit output; outputs are clipped first
ACTION_SCALE = 0.1
ACTION_LIMIT = 4.0
TOP_SPEEDS = (1.3, 0.8, 0.5, 1.3)  # forward, backward, lateral, yaw: what it is trained for

_BODY = [f"{name}_{axis}" for name in ("up", "velocity", "spin") for axis in "xyz"]
_BODY += ["command_vx", "command_vy", "command_wz", "clock_sin", "clock_cos", "stepping"]
_BODY += ["height_error", "wanted_pitch"]
_LEG = [f"{name}_{j}" for name in ("error", "speed", "last_action") for j in spot.JOINTS]
_LEG += ["foot_x", "foot_y", "foot_z", "foothold_x", "foothold_y", "foothold_z"]
OBSERVATIONS = (*_BODY, *(f"{leg}_{name}" for leg in spot.LEGS for name in _LEG))
_WIDTH = len(OBSERVATIONS)
_BODY_WIDTH = len(_BODY)
_LEG_WIDTH = len(_LEG)


def load_gait(path: Path | None = None) -> Model:
    """The shipped gait, or one from `firl train gait`."""
    return Model(path or GAIT_MODEL, "gait", OBSERVATIONS)


@kernel
def observe(
    memory: Array, qpos: Array, qvel: Array, commands: Array, residuals: Array, ground: Ground
) -> Array:
    """Advance each robot's trot by one step, and give the network's inputs.

    Each array has a row for each robot: the trot's `memory`, MuJoCo's `qpos` and `qvel`, the body
    twist in `commands`, and the last 12 corrections in `residuals`.
    """
    rows = np.empty((len(memory), _WIDTH), np.float32)
    for n in range(len(memory)):
        trot.advance(memory[n], qpos[n], qvel[n], commands[n], ground)
        r = trot.rotation(qpos[n])
        _observe_body(rows[n], memory[n], qpos[n], qvel[n], r)
        for leg in range(4):
            _observe_leg(rows[n], leg, memory[n], qpos[n], qvel[n], r, residuals[n])
    return rows


@kernel
def act(memory: Array, actions: Array, residuals: Array, targets: Array) -> None:
    """Turn the network's outputs into joint targets. They fade out while the robot stands.

    `actions` are (n, 12). The corrections go into `residuals` and the joints' angles into
    `targets`, both (n, 12), in place.
    """
    for n in range(len(memory)):
        side = _side(memory[n])
        for leg in range(4):
            slot = leg if side > 0 else leg ^ 1
            for k in range(3):
                action = min(max(actions[n, 3 * slot + k], -ACTION_LIMIT), ACTION_LIMIT)
                j = 3 * leg + k
                action *= side if k == 0 else 1.0
                residuals[n, j] = action if memory[n]["steps_left"] else 0.9 * residuals[n, j]
                targets[n, j] = memory[n]["joints"][j] + ACTION_SCALE * residuals[n, j]


@kernel
def _side(memory: np.void) -> float:
    return 1.0 if memory["tick"] < trot.CYCLE // 2 else -1.0


@kernel
def _observe_body(row: Array, memory: np.void, qpos: Array, qvel: Array, r: Array) -> None:
    side = _side(memory)
    stepping = 1.0 if memory["steps_left"] > 0 else 0.0
    for axis in range(3):
        mirror = side if axis == 1 else 1.0
        row[axis] = mirror * r[2, axis]
        row[3 + axis] = mirror * (
            r[0, axis] * qvel[0] + r[1, axis] * qvel[1] + r[2, axis] * qvel[2]
        )
        row[6 + axis] = mirror * side * qvel[3 + axis]
        row[9 + axis] = memory["twist"][axis] * (side if axis else 1.0)
    clock = 4 * math.pi * memory["tick"] / trot.CYCLE
    row[12] = stepping * math.sin(clock)
    row[13] = stepping * math.cos(clock)
    row[14] = stepping
    row[15] = qpos[2] - trot.body_height(memory)
    row[16] = memory["pitch"]


@kernel
def _observe_leg(
    row: Array, leg: int, memory: np.void, qpos: Array, qvel: Array, r: Array, residuals: Array
) -> None:
    side = _side(memory)
    target = memory["target"]
    at = _BODY_WIDTH + _LEG_WIDTH * (leg if side > 0 else leg ^ 1)
    x = target[leg, 0] - qpos[0]
    y = target[leg, 1] - qpos[1]
    z = target[leg, 2] - qpos[2]
    for k in range(3):
        j = 3 * leg + k
        roll_sign = side if k == 0 else 1.0
        y_sign = side if k == 1 else 1.0
        row[at + k] = roll_sign * (qpos[7 + j] - memory["joints"][j])
        row[at + 3 + k] = roll_sign * qvel[6 + j]
        row[at + 6 + k] = roll_sign * residuals[j]
        row[at + 9 + k] = y_sign * memory["foot"][leg, k]
        row[at + 12 + k] = y_sign * (r[0, k] * x + r[1, k] * y + r[2, k] * z)
