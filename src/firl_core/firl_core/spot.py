"""Spot's dimensions, masses and motors, and the kinematics of its legs.

Link lengths, joint ranges and leg masses are those of MuJoCo Menagerie's Spot. The total mass
is its maker's. Shapes, gains and torque limits are this project's.
"""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel

LEGS = ("front_left", "front_right", "rear_left", "rear_right")
JOINTS = ("hip_x", "hip_y", "knee")
JOINT_NAMES = tuple(f"{leg}_{joint}" for leg in LEGS for joint in JOINTS)

HIP_X = 0.29785
HIP_Y = 0.055
HIP_OFFSET = 0.1108
KNEE_X = 0.025
THIGH = 0.32
SHIN = 0.3365
FOOT_RADIUS = 0.036
THIGH_RADIUS = 0.04
SHIN_RADIUS = 0.018
TORSO_HALF = (0.42, 0.11, 0.085)
RANGES = ((-0.785, 0.785), (-0.899, 2.295), (-2.793, -0.254))
LINK_MASSES = (1.68, 2.34, 0.35)
TOTAL_MASS = 32.5
TORSO_MASS = TOTAL_MASS - 4 * sum(LINK_MASSES)
TORQUE_LIMITS = (60.0, 60.0, 110.0)
STIFFNESS = 300.0
DAMPING = 7.0
ARMATURE = 0.02
STAND_HEIGHT = 0.52

_THIGH_LENGTH = math.hypot(KNEE_X, THIGH)
_THIGH_TILT = math.atan2(KNEE_X, THIGH)


@kernel
def corner(leg: int) -> tuple[float, float]:
    """The signs of a leg's x and y in the body frame."""
    return (1.0 if leg < 2 else -1.0), (1.0 if leg % 2 == 0 else -1.0)


@kernel
def leg_point(
    leg: int, roll: float, pitch: float, knee: float, thigh: float, shin: float
) -> tuple[float, float, float]:
    """A point of the leg in the body frame, at these fractions of its thigh and its shin."""
    front, left = corner(leg)
    upper = thigh * _THIGH_LENGTH
    lower = shin * SHIN
    x = -upper * math.sin(pitch - _THIGH_TILT) - lower * math.sin(pitch + knee)
    z = -upper * math.cos(pitch - _THIGH_TILT) - lower * math.cos(pitch + knee)
    y = left * HIP_OFFSET
    c = math.cos(roll)
    s = math.sin(roll)
    return front * HIP_X + x, left * HIP_Y + c * y - s * z, s * y + c * z


@kernel
def leg_angles(leg: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The joint angles that put the foot at a body-frame point, or as near as the leg reaches."""
    front, left = corner(leg)
    x = x - front * HIP_X
    y = y - left * HIP_Y
    down = math.sqrt(max(y * y + z * z - HIP_OFFSET**2, 0.01))
    roll = math.atan2(y, -z) - math.atan2(left * HIP_OFFSET, down)
    reach = min(max(math.hypot(x, down), 0.16), 0.64)
    bend = math.acos((reach**2 - _THIGH_LENGTH**2 - SHIN**2) / (2 * _THIGH_LENGTH * SHIN))
    lead = math.atan2(SHIN * math.sin(bend), _THIGH_LENGTH + SHIN * math.cos(bend))
    return roll, math.atan2(-x, down) + lead + _THIGH_TILT, -bend - _THIGH_TILT


STANDING_JOINTS = np.tile([0.0, 0.84, -1.56], 4)


@kernel
def leg_capsules(joints: Array) -> Array:
    """Thighs and shins as rows of two body-frame ends and a radius."""
    capsules = np.empty((8, 7))
    for leg in range(4):
        roll, pitch, knee = joints[3 * leg], joints[3 * leg + 1], joints[3 * leg + 2]
        for link in range(2):
            start = leg_point(leg, roll, pitch, knee, float(link), 0.0)
            end = leg_point(leg, roll, pitch, knee, 1.0, float(link))
            for axis in range(3):
                capsules[2 * leg + link, axis] = start[axis]
                capsules[2 * leg + link, 3 + axis] = end[axis]
            capsules[2 * leg + link, 6] = SHIN_RADIUS if link else THIGH_RADIUS
    return capsules
