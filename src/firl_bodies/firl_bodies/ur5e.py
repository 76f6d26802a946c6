"""A UR5e, from the figures of Universal Robots' ROS 2 description.

Its shapes, rotor inertia, friction and accelerations are unpublished, and are this project's.
"""

import math

import mujoco

SPEED = math.pi
ACCELERATION = 10.0
HOME = (0.0, -math.pi / 2, math.pi / 2, -math.pi / 2, -math.pi / 2, 0.0)
MOUNT = (0.2, 0.0, 0.6)  # on a base, from the ground under its centre
_PROBE = 0.1  # m from the flange to the tool's tip
# Denavit-Hartenberg: a, d and α of each link.
_A = (0, -0.425, -0.3922, 0, 0, 0)
_D = (0.1625, 0, 0, 0.1333, 0.0997, 0.0996)
_TWISTS = (90, 0, 0, 90, -90, 0)
_MASSES = (3.761, 8.058, 2.846, 1.37, 1.3, 0.365)
# In the frame at the link's far end: the centre of mass, and the moments about it.
_INERTIAS = (
    ("0 -0.02561 0.00193", "0.00700 0.00648 0.00657"),
    ("0.2125 0 0.11336", "0.01506 0.33388 0.33247"),
    ("0.15 0 0.0265", "0.00400 0.07879 0.07849"),
    ("0 -0.0018 0.01634", "0.00165 0.00136 0.00126"),
    ("0 0.0018 0.01634", "0.00136 0.00128 0.00097"),
    ("0 0 -0.001159", "0.000187 0.000189 0.000258"),
)
_TORQUES = (150, 150, 150, 28, 28, 28)
_RANGES = (360, 360, 180, 360, 360, 360)
_CAPSULES = (
    (0.06, "0 0 0.1 0 0 0.1625"),
    (0.054, "0 0 0.138 -0.425 0 0.138"),
    (0.04, "0 0 0.007 -0.3922 0 0.007"),
    (0.04, "0 0 0.05 0 0 0.1333"),
    (0.04, "0 0 0.03 0 0 0.0997"),
    (0.032, "0 0 0.05 0 0 0.07"),
)


def ur5e_spec(carried: bool) -> mujoco.MjSpec:
    """Its tool's tip is the site `tool`."""
    inner = (
        f'<body name="probe"><geom type="capsule" size="0.008" fromto="0 0 0 0 0 {_PROBE - 0.008}"'
        f' mass="0"/><site name="tool" pos="0 0 {_PROBE}"/></body>'
    )
    for k in reversed(range(6)):
        centre, moments = _INERTIAS[k]
        torque = _TORQUES[k]
        inner = f"""
<body name="link_{k}">
  <joint name="joint_{k}" range="{-_RANGES[k]} {_RANGES[k]}" armature="0.1"
         frictionloss="{0.02 * torque}" actuatorfrcrange="{-torque} {torque}"/>
  <geom type="capsule" size="{_CAPSULES[k][0]}" fromto="{_CAPSULES[k][1]}" mass="0"/>
  <body pos="{_A[k]} 0 {_D[k]}" euler="{_TWISTS[k]} 0 0">
    <inertial pos="{centre}" mass="{_MASSES[k]}" diaginertia="{moments}"/>{inner}
  </body>
</body>"""
    x, _, z = MOUNT if carried else (0, 0, 0)
    table = f'<geom type="plane" size="2 2 1" pos="0 0 {-z}"/>'
    if carried:
        table += f'<geom type="box" size="0.55 0.25 {z / 2}" pos="{-x} 0 {-z / 2}"/>'
    return mujoco.MjSpec.from_string(f"<mujoco><worldbody>{table}{inner}</worldbody></mujoco>")
